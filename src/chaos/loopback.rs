//! Tells, from its text alone, whether an address is on this machine.

use std::net::IpAddr;

use url::Url;

pub fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether a URL, a host, or a host and port is on loopback.
pub fn is_loopback(place: &str) -> bool {
    let is_own = |host: &str| {
        host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    };
    let url = if place.contains("://") { Url::parse(place) } else { Url::parse(&format!("http://{place}")) };
    is_own(place) || url.is_ok_and(|url| url.host_str().is_some_and(is_own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_loopback() {
        for place in ["http://127.0.0.1:5000/v1", "https://localhost", "http://[::1]:80", "::1", "127.0.0.9:5432"] {
            assert!(is_loopback(place), "{place}");
        }
        for place in ["http://localhost.example", "http://127.0.0.1@api.example", "0.0.0.0", "192.0.2.1", "/socket", ""]
        {
            assert!(!is_loopback(place), "{place}");
        }
    }
}
