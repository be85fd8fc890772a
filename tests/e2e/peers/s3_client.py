"""boto3, set up only by its environment. usage: s3_client.py ENDPOINT FILE. Prints what it saw, as JSON."""

import hashlib
import json
import sys
from pathlib import Path

import boto3
import requests
from boto3.s3.transfer import TransferConfig
from botocore.exceptions import ClientError

PART = 5 << 20
KEY = "a folder/€ +&=?%~*(1).txt"


def exercise(s3, path):
    where = {"Bucket": "bucket", "Key": KEY}
    s3.create_bucket(Bucket="bucket")
    s3.upload_file(path, "bucket", KEY, Config=TransferConfig(multipart_threshold=PART, multipart_chunksize=PART))
    s3.put_object(Bucket="bucket", Key="chunked", Body=Path(path).read_bytes(), ChecksumAlgorithm="CRC32")
    return {
        "listed": [item["Key"] for item in s3.list_objects_v2(Bucket="bucket", Prefix="a folder/")["Contents"]],
        "fetched": hashlib.sha256(s3.get_object(**where)["Body"].read()).hexdigest(),
        "presigned": hashlib.sha256(requests.get(s3.generate_presigned_url("get_object", where)).content).hexdigest(),
    }


if __name__ == "__main__":
    try:
        print(json.dumps(exercise(boto3.client("s3", endpoint_url=sys.argv[1]), sys.argv[2])))
    except ClientError as error:
        print(json.dumps({"error": error.response["Error"]["Code"]}))
