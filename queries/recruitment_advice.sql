-- One row is the verdict on one n x m grid: more participants, or more segments of each?
SELECT * FROM recruitment ORDER BY ALL;
