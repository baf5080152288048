package providers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/kuberay"
)

// readManifest reads each of KubeRay's resources that has a cluster of its own.
func readManifest(path string, data []byte) (configs Configs, _ error) {
	objects, err := clusteryaml.ReadObjects(path, data)
	if err != nil {
		return nil, err
	}
	warnings := clusteryaml.RepeatedKeys(path, data)
	claims := slices.DeleteFunc(slices.Clone(objects), func(o clusteryaml.Object) bool {
		return o.Kind != "PersistentVolumeClaim"
	})
	var borrowed error
	for _, object := range objects {
		if mistake := object.KindMistake(); mistake != "" {
			warnings = append(warnings, clusteryaml.Warning{
				File: path, Line: object.Line("kind"), Message: "this document is skipped, as it " + mistake,
			})
		}
		if !object.IsRay() {
			continue
		}
		manifest := object.JSON()
		resource, err := kuberay.Parse(manifest)
		if fault, placed := errors.AsType[*kuberay.Remark](err); placed {
			return nil, errors.New(locateRemark(path, object, fault).String())
		} else if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, object.Line(), err)
		}
		for _, remark := range append(resource.Warnings, checkClaims(resource, claims)...) {
			warnings = append(warnings, locateRemark(path, object, remark))
		}
		if resource.Borrowed != nil {
			borrowed = cmp.Or(borrowed, errors.New(locateRemark(path, object, resource.Borrowed).String()))
			continue
		}
		configs = append(configs, Offline{
			Policy: resource.Policy, Log: resource.Log, Kind: resource.Kind, Line: object.Line(),
			path: path, manifest: manifest, resource: resource,
		})
	}
	if len(configs) == 0 {
		return nil, borrowed
	}
	configs.share(warnings)
	return configs, nil
}

func checkClaims(resource kuberay.Config, claims []clusteryaml.Object) (remarks []*kuberay.Remark) {
	for _, claim := range claims {
		if remark := resource.CheckClaim(claim.JSON()); remark != nil {
			remarks = append(remarks, remark)
		}
	}
	return remarks
}

func locateRemark(path string, object clusteryaml.Object, remark *kuberay.Remark) clusteryaml.Warning {
	line := object.LineWithin(remark.Line, remark.Path...)
	return clusteryaml.Warning{File: path, Line: line, Message: remark.Message}
}

// share gives each warning to the last resource that begins at or above its line, or else to the first.
func (c Configs) share(warnings []clusteryaml.Warning) {
	slices.SortStableFunc(warnings, func(a, b clusteryaml.Warning) int { return cmp.Compare(a.Line, b.Line) })
	at := 0
	for _, warning := range warnings {
		for at+1 < len(c) && c[at+1].Line <= warning.Line {
			at++
		}
		c[at].Warnings = append(c[at].Warnings, warning)
	}
}
