-- One row is one montage of one model: how far its embeddings moved, and how much score it lost.
SELECT * FROM stability WHERE similarity_metric <> 'cosine_floor' ORDER BY ALL;
