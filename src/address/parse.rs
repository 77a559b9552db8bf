//! Reads addresses from text.

use super::*;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid address: {cause}")]
pub struct AddressError {
    pub text: String,
    pub cause: String,
}

macro_rules! as_text {
    ($($address:ty),*) => {$(
        impl std::str::FromStr for $address {
            type Err = AddressError;

            fn from_str(text: &str) -> Result<Self, AddressError> {
                todo!()
            }
        }

        impl serde::Serialize for $address {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $address {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

as_text!(
    ModuleAddr,
    BlockAddr,
    ResourceAddr,
    InstanceAddr,
    Target,
    ProviderSource,
    ProviderConfigAddr,
    ProviderInstanceAddr
);
