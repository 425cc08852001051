. "$(dirname "$0")/gain.env"
echo "$1" >> "$2"
awk -v x="$1" -v gain="$GAIN" 'BEGIN { if (x > 1.85) exit 1; print "y"; print gain * x }' > out.csv
