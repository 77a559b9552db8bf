//! Canonical layout.

/// The source in canonical layout. Fails on a syntax error.
pub fn format(_source: &std::sync::Arc<crate::diagnostic::Source>) -> crate::diagnostic::Result<String> {
    todo!()
}
