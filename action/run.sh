#!/bin/bash
# The GitHub Action of action.yml. It ends with the audit's own exit status.
set -euo pipefail

readonly BAD_INPUT=2 COULD_NOT_RUN=4 VERDICTS=(pass fail error inconclusive)
work=$(mktemp -d "$RUNNER_TEMP/sandaudit.XXXXXX")

output() { echo "$1=$2" >>"$GITHUB_OUTPUT"; }

finish() {
    local status=$1
    output verdict "${VERDICTS[status]:-error}"
    output exit-status "$status"
    exit "$status"
}

give_up() {
    echo "error: $2" >&2
    echo "**sandaudit gave no verdict.** The step's log says why." >>"$GITHUB_STEP_SUMMARY"
    finish "$1"
}

# Reads an input into an array. xargs knows a shell's quotes, and expands nothing.
split() {
    xargs --no-run-if-empty printf '%s\0' <<<"$2" >"$work/words" ||
        give_up $BAD_INPUT "the input \`$1\` has a quote that is not closed on its line"
    mapfile -d '' "$1" <"$work/words"
}

fetch() {
    curl --fail --silent --show-error --location --retry 3 --output "$2" "$1" ||
        give_up $COULD_NOT_RUN "could not download $1; check the input \`version\`, or give \`binary\`"
}

install_release() {
    local own url wanted=$INPUT_SHA256 found
    own=$(sed -n 's/^version = "\([^"]*\)".*/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
    url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/${INPUT_VERSION:-v$own}
    url+=/sandaudit-$(uname -m)-linux.tar.gz
    fetch "$url" "$work/archive"
    if [[ -z $wanted ]]; then
        fetch "$url.sha256" "$work/checksum"
        wanted=$(<"$work/checksum")
    fi
    wanted=${wanted%%[[:space:]]*}
    found=$(sha256sum <"$work/archive")
    [[ ${found%% *} == "${wanted,,}" ]] ||
        give_up $COULD_NOT_RUN "the checksum of $url is ${found%% *}, and should be $wanted"
    tar --extract --gzip --file "$work/archive" --directory "$work" --strip-components 1 ||
        give_up $COULD_NOT_RUN "could not unpack $url"
}

declare -a arguments options
split arguments "$INPUT_ARGUMENTS"
split options "$INPUT_OPTIONS"
[[ -z $INPUT_POLICY ]] || options+=("--policy=$INPUT_POLICY")
[[ -z $INPUT_BASELINE ]] || options+=("--baseline=$INPUT_BASELINE")

[[ $(uname -s) == Linux ]] || give_up $COULD_NOT_RUN "sandaudit needs a Linux runner"
sandaudit=${INPUT_BINARY:-$work/bin/sandaudit}
[[ -n $INPUT_BINARY ]] || install_release
"$sandaudit" --version || give_up $COULD_NOT_RUN "could not run $sandaudit"

# From here on the log holds text from the sandbox, which the runner must not take for its commands.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
echo "::stop-commands::$resume"
trap 'echo "::$resume::"' EXIT

status=0
"$sandaudit" audit "$INPUT_TARGET" "${options[@]}" --format json --output "$work/report.json" \
    -- "${arguments[@]}" || status=$?
if [[ ! -s $work/report.json ]]; then
    give_up $((status == BAD_INPUT ? BAD_INPUT : COULD_NOT_RUN)) "the audit wrote no report"
fi
output report "$work/report.json"

render() {
    "$sandaudit" report "$work/report.json" "$@" ||
        give_up $COULD_NOT_RUN "could not render the report"
}
render
for format in markdown sarif html; do
    render --output "$work/report.$format"
done
# The report's own headline is the policy's verdict, which need not be the step's.
if [[ -n $INPUT_BASELINE ]]; then
    printf '**Held against the baseline: %s.**\n\n' "${VERDICTS[status]:-error}" >>"$GITHUB_STEP_SUMMARY"
fi
cat "$work/report.markdown" >>"$GITHUB_STEP_SUMMARY"
output sarif "$work/report.sarif"
output html "$work/report.html"
finish "$status"
