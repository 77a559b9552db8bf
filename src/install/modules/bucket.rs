//! Modules in S3 and in Google Cloud Storage: an archive, or all the objects in a folder.
//!
//! Invariant: no object's key leads outside the folder that it is written to.

use std::collections::BTreeMap;
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt};
use percent_encoding::percent_decode_str;
use url::Url;

use super::source::take_parameter;
use crate::diagnostic::Diagnostics;
use crate::install::archive::MAX_ENTRIES;
use crate::install::error::{AtPath, Error, Result};
use crate::store::settings::{Kind, Settings};
use crate::store::{BucketReader, Failure, gcs_reader, s3_reader};
use crate::value::Value;

/// The objects of a folder are small, so most of the time is waiting.
const PARALLEL_READS: usize = 8;
const AWS_DOMAINS: [&str; 3] = [".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu"];
/// A source's parameters, and the settings of the `s3` backend that they stand for.
const S3_PARAMETERS: [(&str, &str); 4] = [
    ("aws_profile", "profile"),
    ("aws_access_key_id", "access_key"),
    ("aws_access_key_secret", "secret_key"),
    ("aws_access_token", "token"),
];

/// An object or a folder in a bucket.
pub struct Location {
    reader: Box<dyn BucketReader>,
    bucket: String,
    key: String,
    version: Option<String>,
}

/// What one of AWS's own host names says: `[BUCKET.]s3[.REGION]` or `[BUCKET.]s3-REGION`, and then the domain.
struct AwsHost {
    bucket: Option<String>,
    region: String,
}

impl AwsHost {
    fn parse(host: &str) -> Option<Self> {
        let labels: Vec<_> = AWS_DOMAINS.iter().find_map(|domain| host.strip_suffix(domain))?.split('.').collect();
        let service = labels.iter().rposition(|label| *label == "s3" || label.starts_with("s3-"))?;
        let region = match labels[service..] {
            ["s3"] | ["s3-external-1"] => "us-east-1",
            [dashed] => dashed.trim_start_matches("s3-"),
            [_, region] | [_, "dualstack", region] => region,
            _ => return None,
        };
        Some(Self { bucket: (service > 0).then(|| labels[..service].join(".")), region: region.into() })
    }
}

/// The host's own address for an endpoint of a VPC is `….s3.REGION.vpce.amazonaws.com`.
fn region_of_vpc_endpoint(host: &str) -> Option<String> {
    Some(host.split_once(".vpce.amazonaws.")?.0.rsplit('.').next()?.into())
}

fn decoded_path(url: &Url) -> String {
    percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy().into_owned()
}

fn unusable(errors: Diagnostics) -> Error {
    let details: Vec<_> = errors.iter().map(|error| error.detail.trim_end_matches('.')).collect();
    Error::Invalid(details.join(". "))
}

fn refuse_other_parameters(url: &Url) -> Result<()> {
    match url.query_pairs().next() {
        Some((name, _)) => Err(Error::Unsupported(format!("the parameter {name:?} in this source"))),
        None => Ok(()),
    }
}

impl Location {
    /// Any host but AWS's own is taken for a service that is like S3, with the bucket first in the path.
    pub async fn in_s3(mut url: Url) -> Result<Self> {
        let mut settings = BTreeMap::from([("use_path_style".into(), Value::from(true))]);
        let mut set = |name: &str, value: String| settings.insert(name.into(), value.into());
        for (parameter, setting) in S3_PARAMETERS {
            if let Some(value) = take_parameter(&mut url, parameter) {
                set(setting, value);
            }
        }
        let (version, region) = (take_parameter(&mut url, "version"), take_parameter(&mut url, "region"));
        refuse_other_parameters(&url)?;

        let (host, path) = (url.host_str().unwrap_or_default(), decoded_path(&url));
        let aws = AwsHost::parse(host);
        let (bucket, key) = match aws.as_ref().and_then(|aws| aws.bucket.as_deref()) {
            Some(bucket) => (bucket, &*path),
            None => {
                path.split_once('/').ok_or_else(|| Error::Invalid("an S3 address needs a bucket and a key".into()))?
            }
        };
        set("bucket", bucket.into());
        match &aws {
            Some(aws) => set("region", aws.region.clone()),
            None => {
                set("endpoint", url.origin().ascii_serialization());
                set("region", region.or_else(|| region_of_vpc_endpoint(host)).unwrap_or_else(|| "us-east-1".into()))
            }
        };
        let settings = Settings::new(Kind::S3, &settings).map_err(unusable)?;
        let reader = Box::pin(s3_reader(&settings)).await.map_err(unusable)?;
        Ok(Self { reader, bucket: bucket.into(), key: key.into(), version })
    }

    pub fn in_gcs(url: &Url) -> Result<Self> {
        refuse_other_parameters(url)?;
        let (path, is_googles) =
            (decoded_path(url), url.domain().is_some_and(|host| host.ends_with(".googleapis.com")));
        let (["storage", _, bucket, key], true) = (&path.splitn(4, '/').collect::<Vec<_>>()[..], is_googles) else {
            return Err(Error::Invalid("a gcs:: address is https://www.googleapis.com/storage/v1/BUCKET/PATH".into()));
        };
        let settings = Settings::new(Kind::Gcs, &BTreeMap::from([("bucket".into(), Value::from(*bucket))]));
        let reader = settings.and_then(|settings| gcs_reader(&settings)).map_err(unusable)?;
        Ok(Self { reader, bucket: (*bucket).into(), key: (*key).into(), version: url.fragment().map(String::from) })
    }

    pub async fn download(&self, to: &Path) -> Result<()> {
        self.copy(&self.key, self.version.as_deref(), to).await
    }

    /// `into` must not exist yet.
    pub async fn download_folder(&self, into: &Path) -> Result<()> {
        if self.version.is_some() {
            return Err(Error::Invalid("only an archive has a version, and this source names a folder".into()));
        }
        let prefix = format!("{}/", self.key.trim_end_matches('/'));
        let prefix = prefix.trim_start_matches('/');
        let mut keys = self.reader.list(prefix).await.map_err(|failure| self.failed(&failure))?;
        // A console makes an empty object to stand for a folder.
        keys.retain(|key| !key.ends_with('/'));
        if !(1..=MAX_ENTRIES).contains(&keys.len()) {
            return Err(Error::Invalid(format!(
                "the bucket {} has {} objects under {prefix}. Name a zip or tar archive, or a folder of up to {MAX_ENTRIES}",
                self.bucket,
                keys.len()
            )));
        }
        let copies = futures_util::stream::iter(&keys).map(|key| async move {
            let stays_inside = |name: &&str| name.split('/').all(|step| !matches!(step, "" | "." | ".."));
            let name = key.strip_prefix(prefix).filter(stays_inside);
            let name =
                name.ok_or_else(|| Error::Invalid(format!("the key {key:?} is not a path within the folder")))?;
            self.copy(key, None, &into.join(name)).await
        });
        copies.buffer_unordered(PARALLEL_READS).try_collect().await
    }

    async fn copy(&self, key: &str, version: Option<&str>, to: &Path) -> Result<()> {
        let Some(contents) = self.reader.read(key, version).await.map_err(|failure| self.failed(&failure))? else {
            let version = version.map(|version| format!(" at version {version}")).unwrap_or_default();
            return Err(Error::Invalid(format!("the bucket {} has no object {key}{version}", self.bucket)));
        };
        std::fs::create_dir_all(to.parent().unwrap_or(to)).and_then(|()| std::fs::write(to, contents)).at(to)
    }

    fn failed(&self, failure: &Failure) -> Error {
        Error::Invalid(format!("the bucket {} could not be read: {failure}", self.bucket))
    }
}
