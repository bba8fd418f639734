package installtest

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

var realArchive = flag.String("archive", "", "an archive from scripts/release, by its absolute path")

const (
	repository = "../../.."
	suffix     = "-linux-" + runtime.GOARCH + ".tar.gz"
)

// inputs are named as in the action.
type inputs map[string]string

// An installer runs in a folder, and returns where it would have put the command.
type installer func(t *testing.T, work string, in inputs) (dir string, output []byte, err error)

// shell runs a script with only the tools that the installers may need, which leaves out Go and compilers.
func shell(t *testing.T, work string, env []string, args ...string) ([]byte, error) {
	t.Helper()
	bin := t.TempDir()
	for tool := range strings.FieldsSeq("bash cat cp curl cut gzip ls mkdir mktemp rm sh sha256sum tar true uname") {
		must.OK(t, os.Symlink(testenv.Tool(t, tool), filepath.Join(bin, tool)))
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, args[0]), args[1:]...)
	cmd.Dir, cmd.Env = work, append([]string{"PATH=" + bin, "HOME=" + t.TempDir()}, env...)
	return cmd.CombinedOutput()
}

func runAction(t *testing.T, work string, in inputs) (string, []byte, error) {
	t.Helper()
	step, script, _ := strings.Cut(string(must.ReadFile(t, repository+"/action.yml")), "run: |\n")
	if strings.Contains(script, "${{") {
		t.Fatal("the runner would paste text into the action's script")
	}
	runner := t.TempDir()
	env := []string{
		"GITHUB_ACTION_PATH=" + must.Get(filepath.Abs(repository)), "RUNNER_TEMP=" + runner,
		"GITHUB_PATH=" + runner + "/path", "GITHUB_OUTPUT=" + runner + "/output",
	}
	for _, match := range regexp.MustCompile(`(\w+): \$\{\{ inputs\.(\w+) }}`).FindAllStringSubmatch(step, -1) {
		env = append(env, match[1]+"="+in[match[2]])
	}
	output, err := shell(t, work, env, "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	path, _ := os.ReadFile(runner + "/path")
	if err == nil && string(must.ReadFile(t, runner+"/output")) != "directory="+string(path) {
		t.Errorf("the action's output is not %s", path)
	}
	return strings.TrimSpace(string(path)), output, err
}

// runRecipe runs each RUN, with the image's /opt in a temporary folder.
func runRecipe(t *testing.T, work string, in inputs) (dir string, output []byte, err error) {
	t.Helper()
	must.OK(t, os.Symlink(must.Get(filepath.Abs(repository+"/scripts")), filepath.Join(work, "scripts")))
	opt := t.TempDir()
	recipe := string(must.ReadFile(t, repository+"/scripts/Containerfile"))
	var env []string
	for line := range strings.Lines(strings.NewReplacer("\\\n", "", "/opt/", opt+"/").Replace(recipe)) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "ARG":
			env = append(env, rest+"="+in[strings.ToLower(rest)])
		case "RUN":
			if output, err = shell(t, work, env, "sh", "-c", rest); err != nil {
				return opt + "/doorbell", output, err
			}
		case "ENV":
			dir = strings.TrimSuffix(strings.TrimPrefix(rest, "PATH="), ":$PATH")
		}
	}
	return dir, output, nil
}

func standIn(t *testing.T) string {
	t.Helper()
	dir, name := t.TempDir(), "doorbell-v1.2.3"
	must.OK(t, os.Mkdir(filepath.Join(dir, name), 0o755))
	must.OK(t, os.WriteFile(filepath.Join(dir, name, "libhsa-runtime64.so.1"), nil, 0o644))
	must.OK(t, os.WriteFile(filepath.Join(dir, name, "doorbell"), []byte("#!/bin/sh\necho version v1.2.3\n"), 0o755))
	archive := filepath.Join(dir, name+suffix)
	testenv.Run(t, "", "tar", "-C", dir, "-czf", archive, name)
	must.OK(t, os.WriteFile(archive+".sha256", testenv.Run(t, "", "sha256sum", archive), 0o644))
	return archive
}

func TestInstallers(t *testing.T) {
	testenv.Native(t)
	archive := *realArchive
	if archive == "" {
		archive = standIn(t)
	}
	content := must.ReadFile(t, archive)
	version := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(archive), "doorbell-"), suffix)
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	server := httptest.NewServer(http.StripPrefix("/"+version, http.FileServer(http.Dir(filepath.Dir(archive)))))
	defer server.Close()

	const code = "a \"b' $(>ran) `>ran`; >ran\n::error::c"
	odd, damaged := filepath.Join(t.TempDir(), code), filepath.Join(t.TempDir(), "damaged")
	must.OK(t, os.WriteFile(odd, content, 0o644))
	must.OK(t, os.WriteFile(damaged, append(content, 0), 0o644))
	must.OK(t, os.WriteFile(damaged+".sha256", must.ReadFile(t, archive+".sha256"), 0o644))

	for name, c := range map[string]struct {
		in      inputs
		refusal string
	}{
		"archive":         {inputs{"archive": archive}, ""},
		"odd_path":        {inputs{"archive": odd, "sha256": strings.ToUpper(sum)}, ""},
		"download":        {inputs{"version": version, "releases": server.URL, "sha256": sum}, ""},
		"damaged":         {inputs{"archive": damaged}, "not " + sum},
		"other_sum":       {inputs{"archive": archive, "sha256": strings.Repeat("0", 64)}, "sum is " + sum},
		"other_download":  {inputs{"version": version, "releases": server.URL, "sha256": strings.Repeat("0", 64)}, sum},
		"no_sum":          {inputs{"archive": odd}, "no SHA-256 sum"},
		"plain_http":      {inputs{"version": version, "releases": server.URL}, "must be https"},
		"unknown_version": {inputs{"version": "v0", "releases": server.URL, "sha256": sum}, "cannot get"},
		"neither":         {inputs{}, "either"},
		"both":            {inputs{"version": version, "archive": archive, "releases": server.URL}, "either"},
		"code_as_version": {inputs{"version": "v1\n" + code, "releases": server.URL, "sha256": sum}, "like v1.2.3"},
		"code_as_archive": {inputs{"archive": code}, "cannot get"},
		"code_as_sum":     {inputs{"archive": archive, "sha256": code}, "64 hexadecimal"},
		"code_as_mirror":  {inputs{"version": version, "releases": code}, "must be https"},
	} {
		for way, install := range map[string]installer{"action": runAction, "recipe": runRecipe} {
			t.Run(way+"/"+name, func(t *testing.T) {
				work := t.TempDir()
				dir, output, err := install(t, work, c.in)
				if _, err := os.Stat(filepath.Join(work, "ran")); err == nil || strings.Contains(string(output), "\n::") {
					t.Errorf("an input was taken for a command:\n%s", output)
				}
				if (err != nil) != (c.refusal != "") || !strings.Contains(string(output), c.refusal) {
					t.Fatalf("got %v and\n%s\nwant the refusal %q", err, output, c.refusal)
				}
				if err == nil {
					checkInstalled(t, dir, version)
				} else if _, err := os.Stat(dir); err == nil {
					t.Errorf("%s was set up all the same", dir)
				}
			})
		}
	}
}

func checkInstalled(t *testing.T, dir, version string) {
	t.Helper()
	script, want := `"$0/doorbell" --version`, version
	if *realArchive != "" {
		script, want = `"$0/doorbell" exec --target gfx90a -- `+testenv.Tool(t, "rocminfo"), "amdhsa--gfx90a"
	}
	if output, err := shell(t, "/", nil, "sh", "-c", script, dir); err != nil || !strings.Contains(string(output), want) {
		t.Errorf("got %v and\n%s\nwant %s", err, output, want)
	}
}
