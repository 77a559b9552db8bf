//! Tests against OpenTofu, stock providers, moto and PostgreSQL. Run them with `scripts/interop`.
