-- One row is one of the largest cells beside what a fit without those cells predicts for it.
SELECT * FROM backtest ORDER BY ALL;
