-- One row is a tile's mean over paired seeds for two models that differ in preprocessing: `baseline_model` (`side`
-- is 'baseline'), `model` ('contrasted'), or the second minus the first ('difference').
SELECT * FROM mean_differences('preprocessing') WHERE train_montage = test_montage ORDER BY ALL;
