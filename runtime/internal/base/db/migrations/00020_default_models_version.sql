-- It moves with every change of default_models.
ALTER TABLE tenants ADD COLUMN default_models_version BIGINT NOT NULL DEFAULT 1;
