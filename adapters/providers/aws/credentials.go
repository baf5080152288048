package aws

import (
	"context"
	"sync/atomic"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
)

// credentials are provider.aws_credentials if the config has them now, else those of the SDK's usual chain.
type credentials struct {
	config func() *clusteryaml.Config
	shared atomic.Pointer[sdk.Config]
}

// noCredentialsError means that a call was never sent, for want of anything to sign it with.
type noCredentialsError struct{ error }

func (c *credentials) load(ctx context.Context) (sdk.Config, error) {
	if shared := c.shared.Load(); shared != nil {
		return *shared, nil
	}
	shared, err := sdkconfig.LoadDefaultConfig(ctx, sdkconfig.WithRegion(c.config().Provider.Region))
	if err == nil {
		c.shared.Store(&shared)
	}
	return shared, err
}

// forget has the next call read ~/.aws again, so that mending it needs no restart.
func (c *credentials) forget() { c.shared.Store(nil) }

func (c *credentials) Retrieve(ctx context.Context) (sdk.Credentials, error) {
	if given := c.config().Provider.AWSCredentials; given["aws_access_key_id"] != "" {
		return sdk.Credentials{
			AccessKeyID:     given["aws_access_key_id"],
			SecretAccessKey: given["aws_secret_access_key"],
			SessionToken:    given["aws_session_token"],
		}, nil
	}
	var found sdk.Credentials
	shared, err := c.load(ctx)
	if err == nil {
		found, err = shared.Credentials.Retrieve(ctx)
	}
	if err != nil && ctx.Err() == nil {
		err = noCredentialsError{err}
	}
	return found, err
}
