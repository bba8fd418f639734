name: Set up Doorbell
description: Puts the doorbell command on PATH, so that ROCm programs run without a GPU. It needs no Go.

inputs:
  version:
    description: The release to download, such as v1.2.3. Give this or archive.
  archive:
    description: The path of a release archive on the runner.
  sha256:
    description: The archive's SHA-256 sum. By default it is read from the .sha256 file beside the archive.
  releases:
    description: The address of a mirror, which holds each archive in a folder named after its version.

outputs:
  directory:
    description: Where the command and its library are.
    value: ${{ steps.install.outputs.directory }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      # Inputs reach the script as variables, so the shell never takes them for code.
      env:
        VERSION: ${{ inputs.version }}
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
        RELEASES: ${{ inputs.releases }}
      run: |
        directory=$(mktemp -d "$RUNNER_TEMP/doorbell.XXXXXX")
        bash "$GITHUB_ACTION_PATH/scripts/install" \
          --version "$VERSION" --archive "$ARCHIVE" --sha256 "$SHA256" --releases "$RELEASES" "$directory"
        echo "$directory" >>"$GITHUB_PATH"
        echo "directory=$directory" >>"$GITHUB_OUTPUT"
