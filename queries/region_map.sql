-- One row is an electrode of the full cap in one of its regions; a midline electrode has two.
SELECT study, dataset, unnest(string_split(region, '+')) AS region, channel, x, y, z
FROM channels
WHERE montage = 'full'
ORDER BY ALL;
