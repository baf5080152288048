package aws

import (
	"cmp"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

type (
	templateQuery  = ec2.DescribeLaunchTemplateVersionsInput
	templateAnswer = ec2.DescribeLaunchTemplateVersionsOutput
)

// templateOf returns what a launch's template holds, which is nothing if the launch names none.
func templateOf(
	input *ec2.RunInstancesInput, ask func(*templateQuery) (*templateAnswer, error),
) (none types.ResponseLaunchTemplateData, _ error) {
	template := input.LaunchTemplate
	if template == nil {
		return none, nil
	}
	answer, err := ask(&templateQuery{
		LaunchTemplateId:   template.LaunchTemplateId,
		LaunchTemplateName: template.LaunchTemplateName,
		Versions:           []string{cmp.Or(sdk.ToString(template.Version), "$Default")},
	})
	if err != nil {
		return none, err
	}
	for _, version := range answer.LaunchTemplateVersions {
		if data := version.LaunchTemplateData; data != nil {
			return *data, nil
		}
	}
	return none, nil
}

func errNoInstanceType() error {
	return nodeConfigProblem("neither node_config nor a LaunchTemplate gives an InstanceType")
}
