"""On moto, which finishes everything at once. Tests set the states in between on its back end."""

import base64
import functools
from urllib.parse import parse_qs, urlsplit

import boto3
import pytest
from botocore.exceptions import ClientError
from moto import mock_aws
from moto.core import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends
from moto.eks import models, responses
from moto.eks.models import EKSBackend, eks_backends

from nova_reconciler.provisioning.provider import ProviderError, Site
from nova_reconciler.provisioning.providers.eks import EksProvider
from tests.reconciler.providers.standing_in import ENROLMENT, reach, stored

REGION = "eu-west-1"
SHOP, COPY = Site("shop", REGION), Site("copy", REGION)
ROLE = f"arn:aws:iam::{DEFAULT_ACCOUNT_ID}:role/eks"
NAME_LABEL = "alpha.eksctl.io/cluster-name"
SIZES = {"gpu": {"minSize": 0, "maxSize": 4, "desiredSize": 0}, "web": {"minSize": 2, "maxSize": 9, "desiredSize": 3}}
SECRET = "dummy-secret-key"


class Aws:
    """Made once, because clients and moto's EC2 are slow to make."""

    def __init__(self):
        session = boto3.Session("dummy", SECRET, region_name=REGION)
        self.eks, self.ec2 = session.client("eks"), session.client("ec2")
        self.provider = EksProvider()

    @property
    def clusters(self):
        return eks_backends[DEFAULT_ACCOUNT_ID][REGION].clusters

    def add_cluster(self, name):
        vpc = {"subnetIds": ["subnet-1"], "endpointPublicAccess": False}
        tags = {"team": "shop", NAME_LABEL: name, "aws:cloudformation:stack-name": "stack"}
        self.eks.create_cluster(name=name, version="1.34", roleArn=ROLE, resourcesVpcConfig=vpc, tags=tags)
        self.clusters[name].resources_vpc_config |= {"vpcId": "vpc-1", "clusterSecurityGroupId": f"sg-{name}"}

    def add_group(self, name, **settings):
        self.eks.create_nodegroup(
            clusterName="shop", nodegroupName=name, nodeRole=ROLE, subnets=["subnet-1"], **settings
        )

    def add_instance(self, *keys):
        tags = [{"Key": key, "Value": "owned"} for key in ("kubernetes.io/cluster/shop", *keys)]
        specifications = [{"ResourceType": "instance", "Tags": tags}]
        started = self.ec2.run_instances(ImageId="ami-1", MinCount=1, MaxCount=1, TagSpecifications=specifications)
        return started["Instances"][0]["InstanceId"]

    def sizes(self, cluster):
        return {name: group.scaling_config for name, group in self.clusters[cluster].nodegroups.items()}


@pytest.fixture(scope="module")
def moto():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
        patch.setattr(responses, "DEFAULT_MAX_RESULTS", 1)  # Every list has several pages.
        patch.setattr(models, "validate_role_arn", functools.cache(models.validate_role_arn))  # It reloads botocore.
        with mock_aws(config={"core": {"mock_credentials": False}}):
            yield functools.cache(Aws)


@pytest.fixture
def aws(monkeypatch, moto):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    aws = moto()
    aws.clusters.clear()
    ec2_backends[DEFAULT_ACCOUNT_ID][REGION].reservations.clear()
    aws.add_cluster("shop")
    for name, sizes in SIZES.items():
        tags = {"k8s.io/cluster-autoscaler/shop": "owned"}
        aws.add_group(name, scalingConfig=sizes, instanceTypes=["m5.large"], labels={NAME_LABEL: "shop"}, tags=tags)
    return aws


def test_suspends_every_group_and_restores_its_sizes(aws):
    blueprint = stored(aws.provider.blueprint(SHOP))
    reach(lambda: aws.provider.suspend(SHOP))
    assert aws.sizes("shop") == {name: {"minSize": 0, "maxSize": 1, "desiredSize": 0} for name in SIZES}
    with pytest.raises(ProviderError, match="no sizes to save"):
        aws.provider.blueprint(SHOP)

    reach(lambda: aws.provider.resume(SHOP, blueprint))
    assert aws.sizes("shop") == SIZES
    aws.sizes("shop")["web"]["desiredSize"] = 7
    assert aws.provider.resume(SHOP, blueprint)
    assert aws.sizes("shop")["web"]["desiredSize"] == 7


def test_a_suspension_waits_for_updates_and_for_the_last_node(aws):
    node = aws.add_instance("eks:nodegroup-name")
    web = aws.clusters["shop"].nodegroups["web"]
    web.status = "UPDATING"
    assert not aws.provider.suspend(SHOP)
    assert web.scaling_config == SIZES["web"]
    web.status = "ACTIVE"
    assert not aws.provider.suspend(SHOP)
    assert not aws.provider.suspend(SHOP)
    aws.ec2.terminate_instances(InstanceIds=[node])
    assert aws.provider.suspend(SHOP)


def test_a_clone_is_like_its_source_but_goes_by_its_own_name(aws):
    blueprint = stored(aws.provider.blueprint(SHOP))
    assert not aws.provider.create(COPY, blueprint, "mark")
    copy = aws.clusters["copy"]
    copy.status = "CREATING"
    assert not aws.provider.create(COPY, blueprint, "mark")
    copy.status = "ACTIVE"
    reach(lambda: aws.provider.create(COPY, blueprint, "mark"))

    assert set(aws.clusters) == {"shop", "copy"}
    assert aws.sizes("copy") == SIZES
    assert copy.version == "1.34"
    assert copy.resources_vpc_config == {"subnetIds": ["subnet-1"], "endpointPublicAccess": False}
    assert copy.tags == {"team": "shop", NAME_LABEL: "copy", "nova-mark": "mark"}
    web = copy.nodegroups["web"]
    assert (web.labels, web.tags) == ({NAME_LABEL: "copy"}, {"k8s.io/cluster-autoscaler/copy": "owned"})
    assert web.instance_types == ["m5.large"]


def test_a_launch_template_is_copied_once_with_the_new_security_group(aws):
    user_data = base64.b64encode(b"password").decode()
    data = {"InstanceType": "c5.large", "SecurityGroupIds": ["sg-shop", "sg-db"], "UserData": user_data}
    data["MetadataOptions"] = {"HttpTokens": "required"}
    aws.ec2.create_launch_template(LaunchTemplateName="eksctl", LaunchTemplateData=data)
    template = ec2_backends[DEFAULT_ACCOUNT_ID][REGION].get_launch_template_by_name("eksctl")
    template.get_version(1).data["MetadataOptions"]["State"] = "applied"
    aws.add_group("made", launchTemplate={"name": "eksctl", "version": "1"})
    blueprint = stored(aws.provider.blueprint(SHOP))
    assert user_data not in str(blueprint)

    aws.provider.create(COPY, blueprint, "mark")
    aws.clusters["copy"].resources_vpc_config["clusterSecurityGroupId"] = "sg-copy"
    aws.provider.create(COPY, blueprint, "mark")
    aws.eks.delete_nodegroup(clusterName="copy", nodegroupName="made")
    reach(lambda: aws.provider.create(COPY, blueprint, "mark"))

    assert len(aws.ec2.describe_launch_templates()["LaunchTemplates"]) == 2
    name = aws.clusters["copy"].nodegroups["made"].launch_template["name"]
    (version,) = aws.ec2.describe_launch_template_versions(LaunchTemplateName=name)["LaunchTemplateVersions"]
    assert version["LaunchTemplateData"] == data | {"SecurityGroupIds": ["sg-copy", "sg-db"]}


def test_deletes_and_recreates(aws):
    blueprint = stored(aws.provider.blueprint(SHOP))
    reach(lambda: aws.provider.delete(SHOP))
    assert aws.clusters == {}
    reach(lambda: aws.provider.create(SHOP, blueprint, "mark"))
    assert aws.sizes("shop") == SIZES


def test_someone_elses_cluster_is_not_adopted(aws):
    aws.add_cluster("copy")
    aws.clusters["copy"].status = "FAILED"
    with pytest.raises(ProviderError, match="Nova did not create it"):
        aws.provider.create(COPY, aws.provider.blueprint(SHOP), "mark")
    assert aws.sizes("copy") == {}


def test_what_failed_to_start_is_reported_and_made_again(aws):
    blueprint = aws.provider.blueprint(SHOP)
    aws.provider.create(COPY, blueprint, "mark")
    aws.clusters["copy"].status = "FAILED"
    with pytest.raises(ProviderError, match="EKS failed to create copy"):
        aws.provider.create(COPY, blueprint, "mark")
    reach(lambda: aws.provider.create(COPY, blueprint, "mark"))

    web = aws.clusters["copy"].nodegroups["web"]
    web.status, web.health = "CREATE_FAILED", {"issues": [{"code": "InstanceLimitExceeded", "message": "no quota"}]}
    with pytest.raises(ProviderError, match="web is CREATE_FAILED; InstanceLimitExceeded: no quota"):
        aws.provider.create(COPY, blueprint, "mark")
    reach(lambda: aws.provider.create(COPY, blueprint, "mark"))
    assert aws.sizes("copy") == SIZES


def test_a_cluster_with_other_nodes_is_left_alone(aws):
    node = aws.add_instance("karpenter.sh/nodepool")
    for operation in (aws.provider.blueprint, aws.provider.suspend, aws.provider.delete):
        with pytest.raises(ProviderError, match=f"managed node groups only.*{node}"):
            operation(SHOP)
    selectors = [{"namespace": "default"}]
    aws.eks.create_fargate_profile(
        clusterName="shop", fargateProfileName="small", podExecutionRoleArn=ROLE, selectors=selectors
    )
    with pytest.raises(ProviderError, match="has Fargate profiles"):
        aws.provider.delete(SHOP)
    assert aws.sizes("shop") == SIZES


def test_nothing_is_deleted_of_a_cluster_that_is_protected_or_could_not_come_back(aws):
    aws.clusters["shop"].nodegroups["web"].ami_type = "CUSTOM"
    with pytest.raises(ProviderError, match="web has a custom AMI"):
        aws.provider.delete(SHOP)
    with pytest.raises(ProviderError, match="web has a custom AMI"):
        aws.provider.create(COPY, aws.provider.blueprint(SHOP), "mark")
    aws.clusters["shop"].deletion_protection = True
    with pytest.raises(ProviderError, match="deletion protection"):
        aws.provider.delete(SHOP)
    assert (list(aws.clusters), aws.sizes("shop")) == (["shop"], SIZES)


def test_an_error_is_not_absence(aws, monkeypatch):
    blueprint = aws.provider.blueprint(SHOP)

    def denied(*_, **__):
        raise ClientError({"Error": {"Code": "AccessDeniedException", "Message": f"not {SECRET}"}}, "DescribeCluster")

    monkeypatch.setattr(EKSBackend, "describe_cluster", denied)
    for step in (lambda: aws.provider.delete(SHOP), lambda: aws.provider.create(COPY, blueprint, "mark")):
        with pytest.raises(ProviderError, match=r"AccessDeniedException.*not \(hidden\)"):
            step()
    assert list(aws.clusters) == ["shop"]


def test_missing_settings_are_named(aws, monkeypatch):
    with pytest.raises(ProviderError, match=r"set spec\.region"):
        aws.provider.delete(Site("shop"))
    with pytest.raises(ProviderError, match="no cluster copy in eu-west-1"):
        aws.provider.suspend(COPY)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(ProviderError, match="no AWS credentials"):
        EksProvider().delete(SHOP)


def test_helm_gets_a_token_signed_for_this_cluster(aws, installed):
    aws.provider.install_agent(SHOP, ENROLMENT)
    (given,) = installed
    assert given["server"] == aws.clusters["shop"].endpoint
    assert given["certificate-authority-data"] == aws.clusters["shop"].certificate_authority["data"]
    url = urlsplit(base64.urlsafe_b64decode(given["token"].removeprefix("k8s-aws-v1.") + "==").decode())
    query = parse_qs(url.query)
    assert url.hostname == "sts.eu-west-1.amazonaws.com"
    assert (query["Action"], query["X-Amz-SignedHeaders"]) == (["GetCallerIdentity"], ["host;x-k8s-aws-id"])
    assert not given["path"].exists()
