# complete.zsh FOLDER LINE...: types each line and a tab into an interactive zsh, and prints the result.
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; bindkey -e"
zpty -w shell 'tell() { print -r -- "${BUFFER% }" >>lines.txt; BUFFER="print fin\ished" }; zle -N tell; bindkey ^T tell; print re\ady'
zpty -r shell seen '*ready*'
for line in $@[2,-1]; do
  zpty -w shell "$line"$'\t\C-t'
  zpty -r shell seen '*finished*'
done
zpty -d shell
cat lines.txt
