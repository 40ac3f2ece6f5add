-- One row is an electrode of the full cap, with the score that is lost without one of its regions.
SELECT * EXCLUDE (montage, n_channels)
FROM region_costs
JOIN (
    SELECT study, dataset, unnest(string_split(region, '+')) AS region, channel, x, y, z
    FROM channels
    WHERE montage = 'full'
) USING (study, dataset, region)
ORDER BY ALL;
