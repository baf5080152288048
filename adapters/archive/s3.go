package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/tidelog/tidelog/adapters/internal/awswire"
)

const (
	s3Scheme = "s3://"
	// usualRegion is the one that servers without regions accept.
	usualRegion = "us-east-1"
	// s3Patience ends a request that a server accepts and never answers.
	s3Patience = 20 * time.Second
)

type s3Folder struct {
	client         *s3.Client
	bucket, prefix string
	// region is set once S3 has said that the bucket is not in the configured region.
	region *atomic.Pointer[string]
}

func openS3(ctx context.Context, location, region string) (folder, error) {
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(location, s3Scheme), "/")
	if bucket == "" || strings.ContainsAny(bucket, "@:?") {
		return nil, errors.New("an archive in S3 is s3://BUCKET/PREFIX, with credentials from the usual AWS settings")
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.ResponseHeaderTimeout = s3Patience
	})
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion(cmp.Or(region, usualRegion)), config.WithHTTPClient(transport))
	if err != nil {
		return nil, fmt.Errorf("loading the AWS settings for %s: %w", location, err)
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.HTTPClient, o.Logger = awswire.Client(o.HTTPClient), logging.Nop{}
		// Other servers that speak S3 seldom have a host name for each bucket.
		o.UsePathStyle = o.BaseEndpoint != nil
		// Ranged reads carry no checksum of S3's; every record has its own.
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		// Several of those servers refuse an upload that carries one.
		if o.BaseEndpoint != nil && os.Getenv("AWS_REQUEST_CHECKSUM_CALCULATION") == "" {
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		}
	})
	return s3Folder{client: client, bucket: bucket, prefix: prefix, region: new(atomic.Pointer[string])}, nil
}

func (f s3Folder) path(name string) string { return s3Scheme + f.bucket + "/" + f.prefix + name }

func (f s3Folder) child(name string) folder {
	f.prefix += name + "/"
	return f
}

func (f s3Folder) inRegion(options *s3.Options) {
	if region := f.region.Load(); region != nil {
		options.Region = *region
	}
}

func (f s3Folder) list(ctx context.Context) (files, folders []string, err error) {
	all, err := f.listPart(ctx, "", 0)
	return all.files, all.folders, err
}

// A part is some of a folder's names, in order. more says that others follow.
type part struct {
	files, folders []string
	more           bool
}

// listPart lists the names after one, up to a limit unless that is 0.
func (f s3Folder) listPart(ctx context.Context, after string, limit int32) (part, error) {
	names, err := f.listPages(ctx, after, limit)
	if region := f.regionToTry(err); region != "" {
		earlier := f.region.Swap(&region)
		names, err = f.listPages(ctx, after, limit)
		if status(err) == http.StatusBadRequest {
			f.region.Store(earlier)
		}
	}
	if err != nil {
		return part{}, fmt.Errorf("listing %s: %w", f.path(""), err)
	}
	return names, nil
}

// regionToTry returns the region in which a refused request may succeed, or "".
func (f s3Folder) regionToTry(err error) string {
	reply, ok := errors.AsType[*awshttp.ResponseError](err)
	if !ok || reply.Response == nil {
		return ""
	}
	region, options := reply.Response.Header.Get("X-Amz-Bucket-Region"), f.client.Options()
	if region == "" && reply.HTTPStatusCode() == http.StatusBadRequest && options.BaseEndpoint != nil {
		// Another server may refuse the cluster's region without naming its own.
		return usualRegion
	}
	return region
}

func (f s3Folder) listPages(ctx context.Context, after string, limit int32) (names part, err error) {
	input := &s3.ListObjectsV2Input{Bucket: &f.bucket, Prefix: &f.prefix, Delimiter: aws.String("/")}
	if after != "" {
		input.StartAfter = aws.String(f.prefix + after)
	}
	if limit > 0 {
		input.MaxKeys = &limit
	}
	pages := s3.NewListObjectsV2Paginator(f.client, input)
	for more := true; more; more = names.more && limit == 0 {
		page, err := pages.NextPage(ctx, f.inRegion)
		if err != nil {
			return part{}, err
		}
		for _, object := range page.Contents {
			names.files = append(names.files, strings.TrimPrefix(aws.ToString(object.Key), f.prefix))
		}
		for _, common := range page.CommonPrefixes {
			name := strings.TrimPrefix(aws.ToString(common.Prefix), f.prefix)
			names.folders = append(names.folders, strings.TrimSuffix(name, "/"))
		}
		names.more = pages.HasMorePages()
	}
	return names, nil
}

func (f s3Folder) size(ctx context.Context, name string) (int64, error) {
	input := &s3.HeadObjectInput{Bucket: &f.bucket, Key: aws.String(f.prefix + name)}
	reply, err := f.client.HeadObject(ctx, input, f.inRegion)
	if err != nil {
		return 0, f.explain(name, err)
	}
	return aws.ToInt64(reply.ContentLength), nil
}

func (f s3Folder) open(ctx context.Context, name string, offset, size int64) (io.ReadCloser, error) {
	reply, err := f.client.GetObject(ctx, &s3.GetObjectInput{
		Bucket: &f.bucket, Key: aws.String(f.prefix + name),
		Range: aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+size-1)),
	}, f.inRegion)
	if status(err) == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil
	} else if err != nil {
		return nil, f.explain(name, err)
	}
	return reply.Body, nil
}

// put goes through a temporary file, because signing and retrying read the body again and a segment can
// outweigh the daemon.
func (f s3Folder) put(ctx context.Context, name string, write func(io.Writer) error) error {
	body, err := temporaryFile()
	if err != nil {
		return err
	}
	defer body.Close()
	if err := errors.Join(os.Remove(body.Name()), write(body)); err != nil {
		return err
	}
	if _, err := body.Seek(0, io.SeekStart); err != nil {
		return err
	}
	input := &s3.PutObjectInput{Bucket: &f.bucket, Key: aws.String(f.prefix + name), Body: body}
	_, err = f.client.PutObject(ctx, input, f.inRegion)
	return f.explain(name, err)
}

func (f s3Folder) remove(ctx context.Context, name string) error {
	input := &s3.DeleteObjectInput{Bucket: &f.bucket, Key: aws.String(f.prefix + name)}
	_, err := f.client.DeleteObject(ctx, input, f.inRegion)
	return f.explain(name, err)
}

func (f s3Folder) explain(name string, err error) error {
	if err == nil {
		return nil
	}
	if status(err) == http.StatusNotFound {
		err = fs.ErrNotExist
	}
	return fmt.Errorf("%s: %w", f.path(name), err)
}

func status(err error) int {
	var reply *awshttp.ResponseError
	if errors.As(err, &reply) && reply.Response != nil {
		return reply.HTTPStatusCode()
	}
	return 0
}
