//! Whose meaning a configuration has, in the few places where OpenTofu and Terraform give it different ones.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    OpenTofu,
    Terraform,
}

impl Dialect {
    /// As `settle.hcl` and `SETTLE_DIALECT` spell them.
    pub const NAMES: [(&str, Self); 2] = [("opentofu", Self::OpenTofu), ("terraform", Self::Terraform)];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(each, _)| *each == name).map(|(_, dialect)| *dialect)
    }
}
