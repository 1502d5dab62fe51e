# shellcheck shell=bash
# Keeps the timer of the unit $UNIT enabled and running with its present schedule.

UNITS=/etc/systemd/system
LINK=$UNITS/timers.target.wants/$UNIT.timer
STAMP=$STATE_DIR/services/$UNIT.timer

observe() {
  if [[ ! -L $LINK ]] || ! systemctl -q is-active "$UNIT.timer"; then
    echo "start $UNIT.timer"
  elif [[ $UNITS/$UNIT.timer -nt $STAMP || $UNITS/$UNIT.service -nt $STAMP ]]; then
    echo "update the schedule of $UNIT.timer"
  fi
}

apply() {
  mkdir -p "${LINK%/*}" "${STAMP%/*}"
  ln -sf "$UNITS/$UNIT.timer" "$LINK"
  if systemctl -q is-active "$UNIT.timer"; then systemctl daemon-reload; fi
  systemctl restart "$UNIT.timer"
  : >"$STAMP"
}
