-- One row is the held-out score of one condition, fitted and tested under the same montage.
SELECT
    * EXCLUDE (train_montage, test_montage, train_channels, test_channels, status, reason),
    test_montage AS montage, test_channels AS n_channels
FROM mean_scores
WHERE train_montage = test_montage AND evaluation = 'held_out' AND mean IS NOT NULL
ORDER BY ALL;
