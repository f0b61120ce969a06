#!/bin/sh
# One softphone account, 1001, in front of the dialplan in the volume, which begins as the example.
set -eu
cd /etc/asterisk
echo '#include dialplan/voicelatch.conf' > extensions.conf

[ -s dialplan/voicelatch.conf ] || cat > dialplan/voicelatch.conf <<END
$(sed 's|agi://127.0.0.1:4572|agi://172.28.77.2:4573|' voicelatch.conf example.conf)

[voicelatch-next]
exten => _[erv].,1,Hangup()

[from-internal]
include => voicelatch-example
END

cat > rtp.conf <<END
[general]
rtpstart = 10000
rtpend = 10039
END

cat > manager.conf <<END
[general]
enabled = yes
bindaddr = 172.28.77.3

[voicelatch]
secret = $AMI_SECRET
deny = 0.0.0.0/0
permit = 172.28.77.2/32
read = call
write = originate,user,reporting,call
END

cat > pjsip.conf <<END
[udp]
type = transport
protocol = udp
bind = 0.0.0.0:5070
local_net = 172.28.77.3/32
external_signaling_address = $SIP_ADDRESS
external_media_address = $SIP_ADDRESS

[1001]
type = endpoint
context = from-internal
allow = !all,alaw,ulaw
auth = 1001
aors = 1001
direct_media = no
dtmf_mode = auto
rewrite_contact = yes
rtp_symmetric = yes

[1001]
type = auth
username = 1001
password = $SIP_PASSWORD

[1001]
type = aor
max_contacts = 1
remove_existing = yes
END

exec asterisk -f -U asterisk -G asterisk
