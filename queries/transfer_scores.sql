-- One row is a model's score on another dataset, beside its score within each of the two.
SELECT * FROM transfers ORDER BY ALL;
