//go:build !linux || !(amd64 || arm64)

package supported

const _ = ringloop_requires_Linux_on_amd64_or_arm64
