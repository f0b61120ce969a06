#!/bin/sh
# Writes the settings on the first start. After that the file in the volume is yours to edit.
set -eu
umask 077
settings="$VOICELATCH_DATA/voicelatch.toml"
[ -e "$settings" ] || cat > "$settings" <<END
[storage]
database = "postgresql://voicelatch:$DATABASE_PASSWORD@database/voicelatch"

[pbx]
allow = ["172.28.77.3"]
agi = "172.28.77.2:4573"
audio = "172.28.77.2:4574"

[ami]
address = "172.28.77.3:5038"
secret = "$AMI_SECRET"
dial = "PJSIP/{phone}"

[web]
listen = "0.0.0.0:8080"
END
exec voicelatch serve
