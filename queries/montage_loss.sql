-- One row is the score that one montage loses against `full`, with a paired interval.
SELECT * EXCLUDE (montage_family) FROM montage_costs WHERE kind <> 'drop_regions' ORDER BY ALL;
