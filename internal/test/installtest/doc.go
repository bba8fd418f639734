// Package installtest runs the commands of the GitHub action and of the container recipe, without a runner or a
// container engine. They install a stand-in for a release, or a real one:
//
//	go test ./internal/test/installtest -archive "$(scripts/release)"
package installtest
