"""Makes objects of common AWS types through the API, as a team without Terraform would have, and prints their ids."""

import io
import json
import zipfile

import boto3

ids = {}


def made(address, import_id):
    ids[address] = import_id
    return import_id


def policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def network():
    ec2 = boto3.client("ec2")
    vpc = made("aws_vpc.main", ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"])
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Name", "Value": "main"}, {"Key": "cost:centre", "Value": "${x}"}])
    subnets = []
    for number, zone in enumerate("ab"):
        subnet = ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{number}.0/24", AvailabilityZone=f"us-east-1{zone}")
        subnets.append(made(f"aws_subnet.{zone}", subnet["Subnet"]["SubnetId"]))
    gateway = made("aws_internet_gateway.main", ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"])
    ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
    table = made("aws_route_table.public", ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"])
    ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    ec2.associate_route_table(RouteTableId=table, SubnetId=subnets[0])
    made("aws_route_table_association.public", f"{subnets[0]}/{table}")
    address = made("aws_eip.nat", ec2.allocate_address(Domain="vpc")["AllocationId"])
    nat = ec2.create_nat_gateway(SubnetId=subnets[0], AllocationId=address)
    made("aws_nat_gateway.main", nat["NatGateway"]["NatGatewayId"])

    # Each admits the other, so only one of them can have a reference.
    groups = [
        made(
            f"aws_security_group.{name}",
            ec2.create_security_group(GroupName=name, Description=name, VpcId=vpc)["GroupId"],
        )
        for name in ("web", "db")
    ]
    for own, other in groups, groups[::-1]:
        rule = {"IpProtocol": "tcp", "FromPort": 0, "ToPort": 443, "UserIdGroupPairs": [{"GroupId": other}]}
        ec2.authorize_security_group_ingress(GroupId=own, IpPermissions=[rule])
    return vpc, subnets, groups[0]


def compute(vpc, subnets, group):
    ec2, balancers = boto3.client("ec2"), boto3.client("elbv2")
    machine = {"ImageId": "ami-12c6146b", "InstanceType": "t3.micro"}
    instances = ec2.run_instances(**machine, MinCount=1, MaxCount=1, SubnetId=subnets[0], SecurityGroupIds=[group])
    made("aws_instance.web", instances["Instances"][0]["InstanceId"])
    made("aws_ebs_volume.data", ec2.create_volume(AvailabilityZone="us-east-1a", Size=8)["VolumeId"])
    template = ec2.create_launch_template(LaunchTemplateName="web", LaunchTemplateData=machine)
    made("aws_launch_template.web", template["LaunchTemplate"]["LaunchTemplateId"])

    balancer = balancers.create_load_balancer(Name="web", Subnets=subnets, SecurityGroups=[group])["LoadBalancers"][0]
    targets = balancers.create_target_group(Name="web", Protocol="HTTP", Port=80, VpcId=vpc)["TargetGroups"][0]
    listener = balancers.create_listener(
        LoadBalancerArn=made("aws_lb.web", balancer["LoadBalancerArn"]),
        Protocol="HTTP",
        Port=80,
        DefaultActions=[
            {"Type": "forward", "TargetGroupArn": made("aws_lb_target_group.web", targets["TargetGroupArn"])}
        ],
    )
    made("aws_lb_listener.http", listener["Listeners"][0]["ListenerArn"])
    boto3.client("ecs").create_cluster(clusterName=made("aws_ecs_cluster.main", "main"))
    boto3.client("ecr").create_repository(repositoryName=made("aws_ecr_repository.app", "app"))


def access():
    iam = boto3.client("iam")
    trust = policy(Action="sts:AssumeRole", Principal={"Service": "lambda.amazonaws.com"})
    role = iam.create_role(RoleName=made("aws_iam_role.app", "app"), AssumeRolePolicyDocument=trust)["Role"]["Arn"]
    reading = policy(Action=["s3:GetObject"], Resource="arn:aws:s3:::acme-logs")
    arn = made("aws_iam_policy.read", iam.create_policy(PolicyName="read", PolicyDocument=reading)["Policy"]["Arn"])
    iam.attach_role_policy(RoleName="app", PolicyArn=arn)
    made("aws_iam_role_policy_attachment.read", f"app/{arn}")
    iam.create_user(UserName=made("aws_iam_user.ci", "ci"))
    iam.create_instance_profile(InstanceProfileName=made("aws_iam_instance_profile.app", "app"))
    iam.add_role_to_instance_profile(InstanceProfileName="app", RoleName="app")

    kms = boto3.client("kms")
    key = made("aws_kms_key.data", kms.create_key(Description="data")["KeyMetadata"]["KeyId"])
    kms.create_alias(AliasName=made("aws_kms_alias.data", "alias/data"), TargetKeyId=key)
    made("aws_secretsmanager_secret.api", boto3.client("secretsmanager").create_secret(Name="api")["ARN"])
    name = made("aws_ssm_parameter.password", "/db/password")
    boto3.client("ssm").put_parameter(Name=name, Type="SecureString", Value="hunter2-hunter2")
    return role


def storage(subnets):
    s3, rds = boto3.client("s3"), boto3.client("rds")
    s3.create_bucket(Bucket=made("aws_s3_bucket.logs", "acme-logs"))
    bucket = made("aws_s3_bucket_versioning.logs", "acme-logs")
    s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    boto3.client("dynamodb").create_table(
        TableName=made("aws_dynamodb_table.orders", "orders"),
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        BillingMode="PAY_PER_REQUEST",
    )
    group = made("aws_db_subnet_group.main", "main")
    rds.create_db_subnet_group(DBSubnetGroupName=group, DBSubnetGroupDescription="main", SubnetIds=subnets)
    rds.create_db_instance(
        DBInstanceIdentifier=made("aws_db_instance.main", "main"),
        DBInstanceClass="db.t3.micro",
        Engine="postgres",
        AllocatedStorage=20,
        MasterUsername="root",
        MasterUserPassword="hunter2-hunter2",
        DBSubnetGroupName=group,
    )


def services(role):
    # The provider takes only AWS's own form of URL, and sends it to the endpoint as a parameter.
    boto3.client("sqs").create_queue(QueueName="jobs")
    made("aws_sqs_queue.jobs", "https://sqs.us-east-1.amazonaws.com/123456789012/jobs")
    made("aws_sns_topic.alerts", boto3.client("sns").create_topic(Name="alerts")["TopicArn"])
    logs = boto3.client("logs")
    logs.create_log_group(logGroupName=made("aws_cloudwatch_log_group.app", "app"))
    logs.put_retention_policy(logGroupName="app", retentionInDays=14)
    boto3.client("events").put_rule(
        Name=made("aws_cloudwatch_event_rule.daily", "daily"), ScheduleExpression="rate(1 day)"
    )

    dns = boto3.client("route53")
    zone = dns.create_hosted_zone(Name="example.com", CallerReference="one")["HostedZone"]["Id"].split("/")[-1]
    record = {"Name": "www.example.com", "Type": "A", "TTL": 60, "ResourceRecords": [{"Value": "192.0.2.1"}]}
    changes = {"Changes": [{"Action": "CREATE", "ResourceRecordSet": record}]}
    dns.change_resource_record_sets(HostedZoneId=made("aws_route53_zone.main", zone), ChangeBatch=changes)
    made("aws_route53_record.www", f"{zone}_www.example.com_A")

    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("main.py", "def run(event, context): pass\n")
    boto3.client("lambda").create_function(
        FunctionName=made("aws_lambda_function.app", "app"),
        Runtime="python3.12",
        Handler="main.run",
        Role=role,
        Code={"ZipFile": code.getvalue()},
    )


vpc_id, subnet_ids, group_id = network()
compute(vpc_id, subnet_ids, group_id)
storage(subnet_ids)
services(access())
print(json.dumps(ids))
