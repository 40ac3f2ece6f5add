-- One row is one metric of one condition, with an interval over test participants and seeds.
SELECT * FROM intervals ORDER BY ALL;
