// Package image holds the system test that builds tidelog's Dockerfile with podman, and starts the result.
package image
