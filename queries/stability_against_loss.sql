-- One row is one montage of one model: how far its embeddings moved, and how much score it lost.
SELECT * EXCLUDE (montage_family) FROM stability WHERE similarity_metric <> 'cosine_floor' ORDER BY ALL;
