inputs: {x: [1, 2]}
outputs: [y]
sample: {count: 5}
generate:
  command: sh {config_dir}/solve.sh {x} {config_dir}/calls.txt
  result: out.csv
