-- One row is a tile's mean over paired seeds: from scratch (`side` is 'baseline'), pre-trained ('contrasted'), or
-- pre-trained minus scratch ('difference').
SELECT * FROM mean_differences('pretraining') WHERE measure = 'train' ORDER BY ALL;
