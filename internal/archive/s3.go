package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	s3Scheme = "s3://"
	// s3Timeout ends the transfer of an object that has stalled.
	s3Timeout = 2 * time.Minute
)

// S3CredentialsVariable names a file of keys for S3, in the format of AWS's tools.
const S3CredentialsVariable = "AWS_SHARED_CREDENTIALS_FILE"

// S3Variables returns the other variables that are set and bear on a location,
// none of which holds a credential. It returns nil for a folder.
func S3Variables(location string) (map[string]string, error) {
	if !strings.HasPrefix(location, s3Scheme) {
		return nil, nil
	}
	if _, err := openS3(location); err != nil {
		return nil, err
	}
	variables := map[string]string{}
	for name, value := range map[string]string{"AWS_ENDPOINT_URL": s3Endpoint(), "AWS_REGION": s3Region(), "AWS_PROFILE": os.Getenv("AWS_PROFILE")} {
		if value != "" {
			variables[name] = value
		}
	}
	return variables, nil
}

func s3Endpoint() string {
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
}

func s3Region() string { return cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")) }

// s3 is a bucket on a server.
type s3 struct {
	client *minio.Client
	// prefix is empty, or ends with a slash.
	bucket, prefix string
}

// openS3 takes its settings from the variables and files that AWS's own tools
// read. It never asks an instance's metadata service for credentials.
func openS3(location string) (*s3, error) {
	name, prefix, _ := strings.Cut(strings.TrimPrefix(location, s3Scheme), "/")
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, fmt.Errorf("%w; write s3://BUCKET/PREFIX", err)
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	endpoint, err := url.Parse(cmp.Or(s3Endpoint(), "https://s3.amazonaws.com"))
	if err != nil || !isOrigin(endpoint) {
		return nil, errors.New("AWS_ENDPOINT_URL must be a scheme, a host and at most a port, as in https://s3.example.com:9000")
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:      credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}),
		Secure:     endpoint.Scheme == "https",
		Region:     s3Region(),
		MaxRetries: 3,
	})
	return &s3{client, name, prefix}, err
}

func isOrigin(u *url.URL) bool {
	web := u.Scheme == "http" || u.Scheme == "https"
	hasMore := u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != ""
	return web && u.Host != "" && !hasMore
}

func (s *s3) put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, s3Timeout)
	defer cancel()
	// A bucket with Object Lock refuses an upload that has no checksum.
	options := minio.PutObjectOptions{ContentType: "application/gzip", SendContentMd5: true, DisableMultipart: true}
	options.SetMatchETagExcept("*")
	_, err := s.client.PutObject(ctx, s.bucket, s.prefix+name, bytes.NewReader(data), int64(len(data)), options)
	if minio.ToErrorResponse(err).StatusCode == http.StatusPreconditionFailed {
		return fs.ErrExist
	}
	return err
}

func (s *s3) get(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, s3Timeout)
	defer cancel()
	body, _, _, err := minio.Core{Client: s.client}.GetObject(ctx, s.bucket, s.prefix+name, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return readObject(body)
}

func (s *s3) list(ctx context.Context, visit func(string)) error {
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix, Recursive: true}) {
		if object.Err != nil {
			return object.Err
		}
		visit(strings.TrimPrefix(object.Key, s.prefix))
	}
	return ctx.Err()
}
