package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
)

// HistoryWarning says why a directory would not outlive its pod, or returns "" if it would. The
// directory is in the container called "autoscaler", as KubeRay's is, or else in the first.
func (c *Client) HistoryWarning(ctx context.Context, podName, dir string) (string, error) {
	data, err := c.Get(ctx, Pods, podName)
	if err != nil {
		return "", err
	}
	var pod struct {
		Spec struct {
			Containers []struct {
				Name   string
				Mounts []struct{ Name, MountPath string } `json:"volumeMounts"`
			}
			Volumes []struct {
				Name                string
				EmptyDir, Ephemeral *struct{}
				HostPath            *struct{}
			}
		}
	}
	if err := json.Unmarshal(data, &pod); err != nil || len(pod.Spec.Containers) == 0 {
		return "", fmt.Errorf("the API server's answer for pod %s is no pod", podName)
	}
	mounts := pod.Spec.Containers[0].Mounts
	for _, each := range pod.Spec.Containers {
		if each.Name == "autoscaler" {
			mounts = each.Mounts
		}
	}
	var volume, deepest string
	for _, mount := range mounts {
		at := strings.TrimSuffix(path.Clean(mount.MountPath), "/") + "/"
		if strings.HasPrefix(path.Clean(dir)+"/", at) && len(at) > len(deepest) {
			volume, deepest = mount.Name, at
		}
	}
	place := "on no volume"
	for _, each := range pod.Spec.Volumes {
		switch {
		case each.Name != volume:
		case each.EmptyDir != nil || each.Ephemeral != nil:
			place = fmt.Sprintf("on volume %q, which is deleted with the pod", volume)
		case each.HostPath != nil:
			place = fmt.Sprintf("on volume %q, which stays behind on this machine", volume)
		default:
			return "", nil
		}
	}
	return fmt.Sprintf("the history will die with pod %s: %s is %s; mount a PersistentVolumeClaim there",
		podName, dir, place), nil
}
