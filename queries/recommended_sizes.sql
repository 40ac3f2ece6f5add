-- One row is the training set recommended for the budget or the target of the spec's `advice` section.
SELECT * FROM recommendations ORDER BY ALL;
