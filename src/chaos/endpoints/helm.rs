//! The Helm provider, which reaches a cluster, registries, and wherever each chart is.

use super::kubernetes;
use super::settings::{Changes, Settings, with};
use crate::chaos::loopback::is_loopback;
use crate::chaos::proxy::Fronts;
use crate::diagnostic::Diagnostic;
use crate::schema::Block;
use crate::value::Value;

pub fn route(settings: &Settings<'_>, schema: &Block, fronts: &dyn Fronts) -> Result<Changes<'static>, Diagnostic> {
    // Version 2 has blocks where version 3 has nested attributes.
    for registry in settings.each("registries").iter().chain(settings.each("registry")) {
        settings.require_loopback("registry", settings.within(registry).text("url").unwrap_or_default())?;
    }
    let driver = settings.text_or_env("helm_driver", "HELM_DRIVER");
    settings.refuse_if(driver.is_some_and(|it| it.eq_ignore_ascii_case("sql")), "it keeps releases in a database")?;

    let nested = schema.nested("kubernetes").ok_or_else(|| settings.invalid("It has no setting for a cluster"))?;
    let given = settings.each("kubernetes").first().cloned().unwrap_or_else(|| nested.block.empty());
    let cluster = settings.within(&given);
    // Unlike in the Kubernetes provider, this variable beats the configuration.
    let mut paths = kubernetes::paths_in_environment(&cluster);
    if paths.is_empty() {
        paths = [kubernetes::single_path(&cluster), kubernetes::listed_paths(&cluster)].concat();
    }
    let routed = with(&given, kubernetes::route(&cluster, &paths, fronts)?);
    Ok(vec![("kubernetes", if nested.nesting.is_single() { routed } else { Value::list(routed.ty(), [routed]) })])
}

/// `release` holds the arguments of a release or of a template.
pub fn check_chart(release: &Settings<'_>) -> Result<(), Diagnostic> {
    // A chart that is not known yet is checked when it is planned again.
    let Some(chart) = release.text("chart") else { return Ok(()) };
    let is_local = match release.text("repository") {
        Some(repository) if repository.contains("://") => is_loopback(repository) && !chart.contains("://"),
        Some(repository) => release.path(repository).join(chart).exists(),
        None if chart.contains("://") => is_loopback(chart),
        // Otherwise it is the name of a chart in one of the user's repositories.
        None => release.path(chart).exists(),
    };
    release.refuse_if(!is_local, "a chart is neither a local path nor on loopback")?;
    release.refuse_if(release.flag("dependency_update") == Some(true), "a chart's dependencies are to be fetched")?;
    release.refuse_if(!release.each("postrender").is_empty(), "a release runs a program to render")
}
