//! How each API says that it has not heard of the object that a write names.

use http::StatusCode;

use super::request::{Name, Protocol};

/// By the prefix of the id.
const EC2: [(&str, &str); 17] = [
    ("acl", "InvalidNetworkAclID.NotFound"),
    ("ami", "InvalidAMIID.NotFound"),
    ("dopt", "InvalidDhcpOptionID.NotFound"),
    ("eipalloc", "InvalidAllocationID.NotFound"),
    ("eni", "InvalidNetworkInterfaceID.NotFound"),
    ("i", "InvalidInstanceID.NotFound"),
    ("igw", "InvalidInternetGatewayID.NotFound"),
    ("lt", "InvalidLaunchTemplateId.NotFound"),
    ("rtb", "InvalidRouteTableID.NotFound"),
    ("sg", "InvalidGroup.NotFound"),
    ("snap", "InvalidSnapshot.NotFound"),
    ("subnet", "InvalidSubnetID.NotFound"),
    ("tgw", "InvalidTransitGatewayID.NotFound"),
    ("vgw", "InvalidVpnGatewayID.NotFound"),
    ("vol", "InvalidVolume.NotFound"),
    ("vpc", "InvalidVpcID.NotFound"),
    ("vpce", "InvalidVpcEndpointId.NotFound"),
];

/// By the service that a request is signed for, and a part of the name's field. The first that fits holds.
const OTHERS: [(&str, &str, &str); 22] = [
    ("apigateway", "", "NotFoundException"),
    ("autoscaling", "", "ValidationError"),
    ("cloudfront", "", "NoSuchResource"),
    ("ecr", "", "RepositoryNotFoundException"),
    ("ecs", "", "ClusterNotFoundException"),
    ("elasticache", "replicationgroup", "ReplicationGroupNotFoundFault"),
    ("elasticache", "parametergroup", "CacheParameterGroupNotFound"),
    ("elasticache", "", "CacheClusterNotFound"),
    ("elasticfilesystem", "", "FileSystemNotFound"),
    ("elasticloadbalancing", "targetgroup", "TargetGroupNotFound"),
    ("elasticloadbalancing", "listener", "ListenerNotFound"),
    ("elasticloadbalancing", "", "LoadBalancerNotFound"),
    ("iam", "", "NoSuchEntity"),
    ("kms", "", "NotFoundException"),
    ("rds", "parametergroup", "DBParameterGroupNotFound"),
    ("rds", "subnetgroup", "DBSubnetGroupNotFoundFault"),
    ("rds", "cluster", "DBClusterNotFoundFault"),
    ("rds", "", "DBInstanceNotFound"),
    ("route53", "", "NoSuchHostedZone"),
    ("sns", "", "NotFound"),
    ("sqs", "", "QueueDoesNotExist"),
    ("ssm", "", "ParameterNotFound"),
];

pub fn status_and_code(protocol: Protocol, service: &str, name: Option<&Name>) -> (StatusCode, &'static str) {
    let (stem, value) = name.map_or(("", ""), |name| (&*name.stem, &*name.value));
    let listed = match protocol {
        Protocol::Ec2 => EC2.iter().find(|it| value.split('-').next() == Some(it.0)).map(|it| it.1),
        _ => OTHERS.iter().find(|it| it.0 == service && stem.contains(it.1)).map(|it| it.2),
    };
    let (status, usual) = match protocol {
        // EC2 has no code for objects in general, so this one only has the form of the others.
        Protocol::Ec2 => (StatusCode::BAD_REQUEST, "InvalidResourceID.NotFound"),
        Protocol::Json | Protocol::Cbor => (StatusCode::BAD_REQUEST, "ResourceNotFoundException"),
        Protocol::Query if ["autoscaling", "elasticloadbalancing"].contains(&service) => (StatusCode::BAD_REQUEST, ""),
        Protocol::Query | Protocol::RestXml => (StatusCode::NOT_FOUND, "ResourceNotFound"),
        Protocol::RestJson => (StatusCode::NOT_FOUND, "ResourceNotFoundException"),
        Protocol::S3 => (StatusCode::NOT_FOUND, "NoSuchBucket"),
        Protocol::Plain | Protocol::Kubernetes | Protocol::Vault => (StatusCode::NOT_FOUND, "NotFound"),
    };
    (status, listed.unwrap_or(usual))
}
