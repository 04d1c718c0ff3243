name: agent
description: Installs the health agent, and waits for its first heartbeat.
steps:
  - name: binary
    needs: agentBinary
    check: sha256sum /usr/local/bin/nodeyard | grep -q "^$NODEYARD_AGENT_SHA256 "
    run: |
      mkdir -p /usr/local/bin
      install -m 755 "$NODEYARD_UPLOAD" /usr/local/bin/nodeyard.new
      /usr/local/bin/nodeyard.new version
      mv /usr/local/bin/nodeyard.new /usr/local/bin/nodeyard

  - name: token
    needs: agentToken
    check: sha256sum /etc/nodeyard/token | grep -q "^${NODEYARD_AGENT_TOKEN_SHA256:-none} "
    run: |
      mkdir -p /etc/nodeyard
      umask 077
      printf %s "$NODEYARD_AGENT_TOKEN" >/etc/nodeyard/token.new
      mv /etc/nodeyard/token.new /etc/nodeyard/token

  - name: configuration
    check: test -e /etc/nodeyard/agent.yaml
    run: |
      printf '%s\n' 'interval: 10s' 'checks: []' >/etc/nodeyard/agent.yaml

  - name: service
    run: |
      printf 'NODEYARD_SERVER=%s\n' "$NODEYARD_SERVER" >/etc/nodeyard/environment
      set -- /usr/local/bin/nodeyard agent --token-file /etc/nodeyard/token --config /etc/nodeyard/agent.yaml
      if [ -d /run/systemd/system ]; then
        cat >/etc/systemd/system/nodeyard-agent.service <<UNIT
      [Unit]
      Description=Nodeyard agent
      Wants=network-online.target
      After=network-online.target

      [Service]
      EnvironmentFile=/etc/nodeyard/environment
      ExecStart=$*
      Restart=always
      RestartSec=5
      NoNewPrivileges=yes

      [Install]
      WantedBy=multi-user.target
      UNIT
        systemctl daemon-reload
        systemctl enable nodeyard-agent
        systemctl restart nodeyard-agent
      else
        echo "There is no systemd, so the agent starts detached, and not again after a reboot."
        earlier=$(cat /run/nodeyard-agent.pid 2>/dev/null) || true
        if grep -qs nodeyard "/proc/${earlier:-none}/comm"; then kill "$earlier"; fi
        setsid env -i PATH="$PATH" NODEYARD_SERVER="$NODEYARD_SERVER" "$@" >>/var/log/nodeyard-agent.log 2>&1 &
        echo $! >/run/nodeyard-agent.pid
      fi

  - name: first heartbeat
    await: heartbeat
    timeoutSeconds: 60
