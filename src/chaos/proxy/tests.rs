use std::convert::Infallible;
use std::net::Ipv4Addr;

use http::header;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use url::Url;

use super::request::Effect;
use super::*;
use crate::chaos::faults::{Conditions, Faults, LifeStep};
use crate::tls::{Tls, Trust};

fn sent(line: &str, service: &str, target: &str, body: &str) -> Sent {
    let (method, uri) = line.split_once(' ').unwrap();
    let mut request = http::Request::builder().method(method).uri(uri);
    if !service.is_empty() {
        let signature =
            format!("AWS4-HMAC-SHA256 Credential=test/20250101/us-east-1/{service}/aws4_request, Signature=0");
        request = request.header(header::AUTHORIZATION, signature);
    }
    if !target.is_empty() {
        request = request.header("x-amz-target", target);
    }
    if body.starts_with("Action=") {
        request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    }
    request.body(body.to_owned().into()).unwrap()
}

#[test]
fn each_protocol_is_recognised_and_gets_its_own_form_of_error() {
    use Effect::*;
    for (sent, action, effect, name, error) in [
        (
            sent("POST /", "ec2", "", "Action=DeleteVpc&VpcId=vpc-1"),
            "ec2:DeleteVpc",
            Delete,
            "vpc-1",
            "<Response><Errors><Error><Code>RequestLimitExceeded<",
        ),
        (
            sent("POST /", "iam", "", "Action=GetRole&RoleName=a%2Fb"),
            "iam:GetRole",
            Read,
            "a/b",
            "<ErrorResponse><Error><Type>Sender</Type><Code>Throttling<",
        ),
        (
            sent("POST /", "ssm", "SSM.PutParameter", r#"{"Name":"p","Value":"secret"}"#),
            "ssm:PutParameter",
            Create,
            "p",
            r#"{"__type":"ThrottlingException""#,
        ),
        (sent("PUT /b?versioning", "s3", "", ""), "s3:PUT?versioning", Update, "b", "<Error><Code>SlowDown<"),
        (sent("GET /f", "lambda", "", ""), "lambda:GET", Read, "f", r#"{"message":"Rate exceeded""#),
        (sent("DELETE /7", "", "", ""), "DELETE", Delete, "7", r#"{"error":"TooManyRequests""#),
    ] {
        let request = Request::read(&sent);
        let names: Vec<&str> = request.names.iter().map(|it| &*it.value).collect();
        assert_eq!((&*request.action, request.effect, &names[..]), (action, effect, &[name][..]));
        assert!(errors::throttled(request.protocol).body().starts_with(error.as_bytes()), "{action}");
    }
}

#[test]
fn each_api_refuses_a_write_with_its_own_lag_error() {
    for (sent, status, expected) in [
        (sent("POST /", "ec2", "", "Action=CreateTags&ResourceId.1=sg-1"), 400, "<Code>InvalidGroup.NotFound<"),
        (
            sent("POST /", "iam", "", "Action=TagUser&UserName=a%3Cb"),
            404,
            "NoSuchEntity</Code><Message>The resource 'a&lt;b'",
        ),
        (sent("POST /", "rds", "", "Action=ModifyDBCluster&DBClusterIdentifier=c"), 404, "DBClusterNotFoundFault"),
        (sent("POST /", "logs", "Logs.PutRetentionPolicy", "{}"), 400, r#""__type":"ResourceNotFoundException""#),
        (sent("PUT /b?versioning", "s3", "", ""), 404, "<Code>NoSuchBucket<"),
        (sent("PATCH /7", "", "", ""), 404, r#"{"error":"NotFound""#),
    ] {
        let request = Request::read(&sent);
        let answer = errors::not_heard_of(&request, request.names.first());
        let body = String::from_utf8_lossy(answer.body());
        assert!(answer.status() == status && body.contains(expected), "{}: {body}", answer.status());
    }
}

#[test]
fn a_footprint_has_the_last_answers_and_each_write_to_what_is_left() {
    let mut traffic = Traffic::default();
    traffic.watch_reads();
    for (body, reply) in [
        ("Action=CreateGroup&GroupName=web", "<R><groupId>sg-1</groupId></R>"),
        ("Action=CreateRole&RoleName=web&ClientToken=1", ""),
        ("Action=RevokeEgress&GroupId=sg-1", ""),
        ("Action=TagRole&RoleName=web&Tags.member.1.Key=a", ""),
        ("Action=TagRole&RoleName=web&Tags.member.1.Key=a", ""),
        ("Action=DeleteGroup&GroupId=sg-1", ""),
        ("Action=CreateGroup&GroupName=web", "<R><groupId>sg-2</groupId></R>"),
        ("Action=DescribeGroups", "<R>\n<requestId>1</requestId><egress><item><to>all</to></item></egress><in/></R>"),
    ] {
        let request = Request::read(&sent("POST /", "ec2", "", body));
        let sight = traffic.look(&request, LifeStep::Apply);
        traffic.note(&request, sight, LifeStep::Apply, &Answer::new(reply.into()));
    }
    let footprint = traffic.take_footprint();
    let shown = footprint.writes.iter().chain(&footprint.held).map(|trace| {
        let fields: String = trace.fields.iter().map(|it| format!(" {}={}", it.path, it.value)).collect();
        format!("{}{fields}", trace.kind)
    });
    assert_eq!(
        shown.collect::<Vec<_>>(),
        [
            "ec2:CreateRole RoleName=web path=/",
            "ec2:TagRole RoleName=web Tags.Key=a path=/",
            "ec2:CreateGroup GroupName=web path=/",
            "ec2:DescribeGroups status=200 egress.to=all",
        ]
    );
}

fn api(url: Url, dialect: Dialect) -> Api {
    Api { url, dialect, access: Access::default(), may_leave_loopback: false }
}

/// A plain REST API of things, which numbers them from `first_id`.
async fn start_api(first_id: u32) -> Url {
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    let things: Arc<Mutex<Vec<Option<Bytes>>>> = Arc::default();
    let answer = move |request: http::Request<Incoming>| {
        let things = things.clone();
        async move {
            let (parts, body) = request.into_parts();
            let body = body.collect().await.unwrap().to_bytes();
            let mut things = locked(&things);
            let id = parts.uri.path().strip_prefix("/things/thing").and_then(|id| id.parse::<u32>().ok());
            let thing = id.and_then(|id| things.get_mut(id.checked_sub(first_id)? as usize));
            let reply = match (parts.method.as_str(), thing) {
                ("POST", _) => {
                    things.push(Some(body));
                    Some(format!(r#"{{"id":"thing{}"}}"#, first_id as usize + things.len() - 1).into())
                }
                ("GET", Some(thing)) => thing.clone(),
                ("PATCH", Some(thing)) => thing.replace(body),
                ("DELETE", Some(thing)) => thing.take(),
                _ => None,
            };
            let response = http::Response::builder().status(if reply.is_some() { 200 } else { 404 });
            Ok::<_, Infallible>(response.body(Full::new(reply.unwrap_or_default())).unwrap())
        }
    };
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let service = hyper::service::service_fn(answer.clone());
            tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    url
}

/// Makes, reads, changes, reads, deletes and reads a thing. Gives the replies, and how many things are then live.
async fn converse(faults: Faults, first_id: u32) -> (String, usize, Arc<FaultSchedule>) {
    let schedule = Arc::new(FaultSchedule::new(Conditions { seed: 0, faults, lag: true }));
    schedule.begin(LifeStep::Apply);
    let (proxy, client) = (Proxy::new(schedule.clone()), direct_client(Tls::default()).unwrap());
    let front = proxy.front(&api(start_api(first_id).await, Dialect::ByConvention)).unwrap();
    let mut replies = Vec::new();
    for (method, body) in [("POST", "old"), ("GET", ""), ("PATCH", "new"), ("GET", ""), ("DELETE", ""), ("GET", "")] {
        let _at_work = proxy.at_work(if method == "DELETE" { "delete" } else { "update" }, "a.b", "a", &[]);
        let url = if method == "POST" { format!("{front}/things") } else { format!("{front}/things/thing{first_id}") };
        replies.push(match client.request(method.parse().unwrap(), url).body(body).send().await {
            Ok(reply) if method == "GET" && reply.status() == 200 => reply.text().await.unwrap(),
            Ok(reply) => reply.status().as_u16().to_string(),
            Err(_) => "closed".into(),
        });
    }
    (replies.join(" "), proxy.things().iter().filter(|thing| thing.live).count(), schedule)
}

#[tokio::test]
async fn a_fault_strikes_the_same_call_although_the_ids_differ() {
    let (replies, live, schedule) = converse(Faults::NONE, 100).await;
    assert_eq!((&*replies, live), ("200 old 200 new 200 404", 0));
    let calls = schedule.take_seen();
    for (fault, call, expected) in [
        (Fault::NotFound, 1, ("200 404 200 new 200 404", 0)),
        (Fault::Stale, 3, ("200 old 200 old 200 404", 0)),
        (Fault::StillListed, 5, ("200 old 200 new 200 new", 0)),
        (Fault::Throttle, 2, ("200 old 429 old 200 404", 0)),
        (Fault::ServerError, 4, ("200 old 200 new 503 new", 1)),
        (Fault::LagError, 2, ("200 old 404 old 200 404", 0)),
        (Fault::LagError, 4, ("200 old 200 new 200 404", 0)),
        (Fault::Reset, 4, ("200 old 200 new closed new", 1)),
        (Fault::LostReply, 4, ("200 old 200 new closed 404", 0)),
    ] {
        let (replies, live, _) = converse(Faults::Scripted(vec![calls[call].injection(fault)]), 200).await;
        assert_eq!((&*replies, live), expected, "{fault}");
    }
}

/// The objects that are live after these exchanges, each as a request's line and body, and the answer's status and body.
fn live_after(read: fn(&Sent) -> Request, exchanges: &[(&str, &str, u16, &str)]) -> Vec<String> {
    let mut traffic = Traffic::default();
    for &(line, body, status, reply) in exchanges {
        let request = read(&sent(line, "", "", body));
        let sight = traffic.look(&request, LifeStep::Apply);
        let answer = http::Response::builder().status(status).body(reply.to_owned().into()).unwrap();
        traffic.note(&request, sight, LifeStep::Apply, &answer);
    }
    traffic.things().iter().filter(|it| it.live).map(|it| format!("{} {}", it.kind, it.ids[0])).collect()
}

#[test]
fn a_kubernetes_request_is_known_by_its_path() {
    use Effect::*;
    let in_protobuf = "k8s\0\n\x02v1\x12\x07\n\x05\n\x03web";
    for (line, body, action, effect, own) in [
        ("POST /api/v1/namespaces/shop/secrets", in_protobuf, "POST secrets", Create, Some("shop/web")),
        ("POST /api/v1/namespaces/shop/secrets", &in_protobuf[..12], "POST secrets", Create, None),
        ("POST /api/v1/namespaces", r#"{"metadata":{"name":"shop"}}"#, "POST namespaces", Create, Some("shop")),
        ("PUT /api/v1/namespaces/shop/finalize", "", "PUT namespaces/finalize", Update, Some("shop")),
        ("DELETE /k8s/apis/apps/v1/namespaces/a/deployments/api", "", "DELETE deployments", Delete, Some("a/api")),
        ("PATCH /apis/shop.example/v1/widgets/w?dryRun=All", "", "PATCH widgets?dryRun", Read, Some("w")),
        ("GET /apis/batch/v1/namespaces/shop/jobs?watch=true", "", "GET jobs?watch", Read, None),
        ("GET /openapi/v3/apis/apps/v1", "", "GET discovery", Read, None),
        ("GET /apis/apps/v1", "", "GET discovery", Read, None),
    ] {
        let request = kubernetes::read(&sent(line, "", "", body));
        assert_eq!(request.action, format!("kubernetes:{action}"));
        assert_eq!((request.effect, request.own_name()), (effect, own), "{line}");
    }
}

#[test]
fn kubernetes_objects_of_one_name_are_told_apart() {
    let stored = |namespace: &str| format!(r#"{{"metadata":{{"name":"app","namespace":"{namespace}","uid":"1"}}}}"#);
    let (in_a, in_b) = (stored("a"), stored("b"));
    let exchanges = [
        ("POST /api/v1/namespaces/a/secrets", &*in_a, 201, &*in_a),
        ("POST /api/v1/namespaces/b/secrets", &in_b, 201, &in_b),
        ("POST /api/v1/namespaces/a/services", "{}", 201, &in_a),
        ("POST /api/v1/namespaces/a/pods?dryRun=All", &in_a, 201, &in_a),
        ("DELETE /api/v1/namespaces/a/secrets/app", "", 200, ""),
    ];
    assert_eq!(live_after(kubernetes::read, &exchanges), ["secrets b/app", "services a/app"]);
}

#[test]
fn vault_tokens_are_followed_by_accessor_and_the_providers_own_is_not() {
    let token = |accessor: &str| format!(r#"{{"auth":{{"client_token":"hunter2","accessor":"{accessor}"}}}}"#);
    let (own, first, second) = (token("own"), token("first"), token("second"));
    let for_itself = r#"{"ttl":"1200s","explicit_max_ttl":"1200s","renewable":false}"#;
    let exchanges = [
        ("POST /v1/auth/token/create", for_itself, 200, &*own),
        ("POST /v1/auth/token/create", r#"{"policies":["reader"]}"#, 200, &first),
        ("POST /v1/auth/token/create", r#"{"policies":["reader"]}"#, 200, &second),
        ("POST /v1/auth/token/lookup-accessor", r#"{"accessor":"second"}"#, 200, "{}"),
        ("POST /v1/auth/token/revoke-accessor", r#"{"accessor":"second"}"#, 204, ""),
        ("PUT /v1/auth/token/renew-self", "{}", 200, &own),
        ("PUT /v1/sys/policies/acl/reader", "{}", 204, ""),
        ("PUT /v1/sys/policies/acl/reader", "{}", 204, ""),
        ("PUT /v1/secret/data/app", "{}", 200, "{}"),
        ("DELETE /v1/secret/metadata/app", "", 204, ""),
        ("PUT /v1/identity/entity", "{}", 200, r#"{"data":{"id":"e1"}}"#),
        ("PUT /v1/identity/entity/id/e1", "{}", 204, ""),
        ("DELETE /v1/identity/entity/id/e1", "", 204, ""),
    ];
    assert_eq!(live_after(vault::read, &exchanges), ["token first", "sys/policies sys/policies/acl/reader"]);
}

/// A proxy without faults before an HTTPS server that has the proxy's own certificate, and a client that trusts it.
fn before(answer: fn() -> http::Response<Body>, access: Access) -> (Arc<Proxy>, String, reqwest::Client) {
    let url = listener::listen(&Door { uses_tls: true, is_locked: false }, move |_| async move { Ok(answer()) });
    let proxy = Proxy::new(Arc::new(FaultSchedule::new(Conditions { seed: 0, faults: Faults::NONE, lag: false })));
    let front = proxy.front(&Api { access, ..api(url.unwrap().parse().unwrap(), Dialect::Kubernetes) }).unwrap();
    let trust = Trust::from_pem(front_certificate().as_bytes()).unwrap();
    (proxy, front, direct_client(Tls { trust, ..Tls::default() }).unwrap())
}

fn trusting() -> Access {
    Access { roots: Some(front_certificate()), ..Access::default() }
}

#[tokio::test]
async fn a_watch_is_passed_on_before_it_ends() {
    use futures_util::{StreamExt, stream};
    let endless = || {
        let first = stream::iter([Ok::<_, Infallible>(hyper::body::Frame::data(Bytes::from("added")))]);
        http::Response::new(Body::wrap(http_body_util::StreamBody::new(first.chain(stream::pending()))))
    };
    let (_proxy, front, client) = before(endless, trusting());
    let mut reply = client.get(format!("{front}/api/v1/pods?watch=true")).send().await.unwrap();
    assert_eq!(reply.chunk().await.unwrap().unwrap(), "added");
}

#[tokio::test]
async fn the_proxy_says_why_it_did_not_get_through() {
    let stranger = rcgen::generate_simple_self_signed([FRONT_HOST.to_owned()]).unwrap().cert.pem();
    let redirect =
        || http::Response::builder().status(307).header("location", "//vault.example/").body("".into()).unwrap();
    for (roots, cause) in [(stranger, "certificate"), (front_certificate(), "redirects")] {
        let (proxy, front, client) = before(redirect, Access { roots: Some(roots), ..Access::default() });
        assert!(client.get(format!("{front}/version")).send().await.is_err());
        let trouble = proxy.trouble().unwrap();
        assert!(trouble.detail.contains(cause), "{trouble:?}");
    }
}

#[tokio::test]
async fn a_client_certificate_is_lent_only_to_those_who_know_the_secret() {
    let own = rcgen::generate_simple_self_signed(["admin".to_owned()]).unwrap();
    let identity = Some((own.cert.pem(), own.signing_key.serialize_pem()));
    let (_proxy, front, client) = before(|| http::Response::new("ok".into()), Access { identity, ..trusting() });
    assert_eq!(client.get(format!("{front}/version")).send().await.unwrap().status(), 200);
    assert!(client.get(Url::parse(&front).unwrap().join("/version").unwrap()).send().await.is_err());
}
