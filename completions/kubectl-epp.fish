# Completes kubectl-epp in fish. Load it with: kubectl-epp completion fish | source
function __kubectl_epp_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l typed (commandline --cut-at-cursor --current-token)
    set -e words[1]
    set -l lines (kubectl-epp __complete -- $words "$typed" 2>/dev/null)
    set -l flag (string match --regex -- '^-[^=]*=' "$typed")
    # :0 means that a file belongs here.
    if test "$lines[-1]" = :0
        __fish_complete_path "$typed"
    else
        for line in (string match --invert -- ':*' $lines)
            printf '%s%s\n' "$flag" $line
        end
    end
end
complete --command kubectl-epp --no-files --arguments '(__kubectl_epp_complete)'
