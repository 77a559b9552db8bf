//! The replies that the proxy makes up, in the form that each protocol's clients parse.

use bytes::Bytes;
use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde_json::json;

use super::request::{Name, Protocol, Request};
use super::{Answer, Sent, lag};

const REQUEST_ID: &str = "00000000-0000-4000-8000-000000000000";

pub fn throttled(protocol: Protocol) -> Answer {
    let (status, code) = match protocol {
        Protocol::Ec2 => (StatusCode::SERVICE_UNAVAILABLE, "RequestLimitExceeded"),
        Protocol::S3 => (StatusCode::SERVICE_UNAVAILABLE, "SlowDown"),
        Protocol::Query | Protocol::RestXml => (StatusCode::BAD_REQUEST, "Throttling"),
        Protocol::Json | Protocol::Cbor => (StatusCode::BAD_REQUEST, "ThrottlingException"),
        Protocol::RestJson => (StatusCode::TOO_MANY_REQUESTS, "TooManyRequestsException"),
        Protocol::Plain | Protocol::Kubernetes | Protocol::Vault => (StatusCode::TOO_MANY_REQUESTS, "TooManyRequests"),
    };
    let message = match protocol {
        Protocol::Kubernetes => "Too many requests, please try again later.",
        Protocol::Vault => "rate limit quota exceeded",
        _ => "Rate exceeded",
    };
    error(protocol, status, code, message)
}

pub fn unavailable(protocol: Protocol) -> Answer {
    let code = if protocol == Protocol::Ec2 { "Unavailable" } else { "ServiceUnavailable" };
    let (status, message) = match protocol {
        Protocol::Kubernetes => {
            (StatusCode::SERVICE_UNAVAILABLE, "the server is currently unable to handle the request")
        }
        // As during an election.
        Protocol::Vault => {
            (StatusCode::INTERNAL_SERVER_ERROR, "local node not active but active cluster node not found")
        }
        _ => (StatusCode::SERVICE_UNAVAILABLE, "The service is unavailable. Please try again."),
    };
    error(protocol, status, code, message)
}

/// What an API that is modelled says to the read of an object that it lacks.
pub fn missing(request: &Request) -> Answer {
    let name = request.own_name().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
    let message = match request.protocol {
        Protocol::Kubernetes => format!("{} {name:?} not found", request.noun),
        _ => String::new(),
    };
    error(request.protocol, StatusCode::NOT_FOUND, "NotFound", &message)
}

/// What a replica that lacks the object called `name` says to a write.
pub fn not_heard_of(request: &Request, name: Option<&Name>) -> Answer {
    let (status, code) = lag::status_and_code(request.protocol, &request.service, name);
    let message = match (request.protocol, &request.container, name) {
        (Protocol::Kubernetes, Some(namespace), _) => format!("namespaces {namespace:?} not found"),
        (Protocol::Vault, Some(mount), _) => {
            format!("no handler for route {:?}. route entry not found.", request.own_name().unwrap_or(mount))
        }
        (.., Some(name)) => format!("The resource '{}' does not exist", name.value),
        (.., None) => "The resource does not exist".into(),
    };
    error(request.protocol, status, code, &message)
}

fn error(protocol: Protocol, status: StatusCode, code: &'static str, message: &str) -> Answer {
    let fields = format!("<Code>{code}</Code><Message>{}</Message>", quick_xml::escape::partial_escape(message));
    let blame = if status.is_client_error() { "Sender" } else { "Receiver" };
    let (kind, body) = match protocol {
        Protocol::Ec2 => (
            "text/xml",
            format!("<Response><Errors><Error>{fields}</Error></Errors><RequestID>{REQUEST_ID}</RequestID></Response>"),
        ),
        Protocol::Query | Protocol::RestXml => (
            "text/xml",
            format!(
                "<ErrorResponse><Error><Type>{blame}</Type>{fields}</Error><RequestId>{REQUEST_ID}</RequestId></ErrorResponse>"
            ),
        ),
        Protocol::S3 => ("application/xml", format!("<Error>{fields}<RequestId>{REQUEST_ID}</RequestId></Error>")),
        Protocol::Json | Protocol::Cbor => {
            ("application/x-amz-json-1.1", json!({"__type": code, "message": message}).to_string())
        }
        Protocol::RestJson => ("application/json", json!({"message": message}).to_string()),
        Protocol::Plain => ("application/json", json!({"error": code, "message": message}).to_string()),
        Protocol::Kubernetes => {
            let status = json!({
                "kind": "Status", "apiVersion": "v1", "status": "Failure",
                "message": message, "reason": code, "code": status.as_u16(),
            });
            ("application/json", status.to_string())
        }
        Protocol::Vault => {
            let errors = if message.is_empty() { Vec::new() } else { vec![message] };
            ("application/json", json!({ "errors": errors }).to_string())
        }
    };
    let answer = http::Response::builder().status(status).header(CONTENT_TYPE, kind);
    let answer = match protocol {
        Protocol::Plain if status != StatusCode::NOT_FOUND => answer.header("retry-after", "1"),
        Protocol::Kubernetes if status == StatusCode::TOO_MANY_REQUESTS => answer.header("retry-after", "1"),
        Protocol::Json | Protocol::RestJson => answer.header("x-amzn-errortype", code),
        _ => answer,
    };
    answer.body(body.into()).expect("the headers are constants")
}

/// A name of the same form that nothing has. Asking the API for it gives that API's own way to say "not found".
pub fn absent_twin(name: &str) -> String {
    let mut marks = "f0e0d".chars();
    let change = |c: char| if c.is_ascii_alphanumeric() { marks.next().unwrap_or(c) } else { c };
    let backwards: Vec<char> = name.chars().rev().map(change).collect();
    backwards.into_iter().rev().collect()
}

/// `text` with `to` wherever `from` stands as a word, plain or as a form spells it.
fn renamed(text: &str, from: &str, to: &str) -> String {
    let encoded = |name: &str| url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>();
    [(from.to_owned(), to.to_owned()), (encoded(from), encoded(to))].iter().fold(text.to_owned(), |text, (from, to)| {
        let (mut result, mut done) = (String::new(), 0);
        for (at, _) in text.match_indices(from.as_str()) {
            let neighbours = [text[..at].chars().next_back(), text[at + from.len()..].chars().next()];
            if !neighbours.into_iter().flatten().any(char::is_alphanumeric) {
                result.extend([&text[done..at], to]);
                done = at + from.len();
            }
        }
        result + &text[done..]
    })
}

fn renamed_body(body: &Bytes, from: &str, to: &str) -> Bytes {
    std::str::from_utf8(body).map_or_else(|_| body.clone(), |text| renamed(text, from, to).into())
}

pub fn renamed_request(sent: &Sent, from: &str, to: &str) -> Sent {
    let mut request = sent.clone().map(|body| renamed_body(&body, from, to));
    request.headers_mut().remove(CONTENT_LENGTH);
    if let Ok(uri) = renamed(&sent.uri().to_string(), from, to).parse() {
        *request.uri_mut() = uri;
    }
    request
}

pub fn renamed_answer(answer: Answer, from: &str, to: &str) -> Answer {
    let mut answer = answer.map(|body| renamed_body(&body, from, to));
    answer.headers_mut().remove(CONTENT_LENGTH);
    answer.headers_mut().remove("x-amz-crc32");
    answer
}
