-- One row is an electrode of the full cap, and whether one montage keeps it.
SELECT study, dataset, montage, n_channels, channel, own.position IS NOT NULL AS kept, cap.x, cap.y, cap.z
FROM montages
JOIN (SELECT * EXCLUDE (montage) FROM channels WHERE montage = 'full') AS cap USING (study, dataset)
LEFT JOIN channels AS own USING (study, dataset, montage, channel)
WHERE n_channels IS NOT NULL
ORDER BY ALL;
