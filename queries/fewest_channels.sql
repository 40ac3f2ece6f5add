-- One row is the smallest montage whose score is within the margin of the full cap's, retrained or transferred.
SELECT * FROM smallest_montage WHERE control = 'none' ORDER BY ALL;
