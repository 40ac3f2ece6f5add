-- One row is the score that one montage loses against `full`, with a paired interval.
SELECT * FROM montage_costs WHERE kind <> 'drop_regions' ORDER BY ALL;
