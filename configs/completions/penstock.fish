# The program itself lists the candidates.

function __penstock_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l found ($words[1] __complete $words[2..] "$typed" 2>/dev/null)
    if test "$found[1]" = :command
        complete --do-complete "$typed"
    else if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$typed"
    end
end

complete -c penstock -f -a '(__penstock_complete)'
