//! The PostgreSQL provider. It speaks no HTTP, so it is only checked, and gets no proxy.

use super::settings::Settings;
use crate::diagnostic::Diagnostic;

pub fn check(settings: &Settings<'_>) -> Result<(), Diagnostic> {
    let hosts = settings.text_or_env("host", "PGHOST").unwrap_or_default();
    settings.refuse_if(hosts.is_empty(), "neither its host nor PGHOST is set")?;
    for host in hosts.split(',') {
        settings.require_loopback("host", host)?;
    }
    for variable in ["PGHOSTADDR", "PGSERVICE"] {
        settings.refuse_if(settings.variable(variable).is_some(), &format!("{variable} is set"))?;
    }
    let asks_a_cloud = settings.text("scheme").is_some_and(|scheme| scheme != "postgres")
        || ["aws_rds_iam_auth", "azure_identity_auth"].iter().any(|name| settings.flag(name) == Some(true))
        || settings.text("gcp_iam_impersonate_service_account").is_some();
    settings.refuse_if(asks_a_cloud, "it connects or logs in through a cloud")
}
