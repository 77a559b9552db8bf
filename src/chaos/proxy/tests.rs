use std::convert::Infallible;

use super::request::Effect;
use super::*;
use crate::chaos::faults::{Conditions, Faults, LifeStep};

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
    let (proxy, client) = (Proxy::new(schedule.clone()), direct_client().unwrap());
    let front = proxy.front(&start_api(first_id).await).unwrap();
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
