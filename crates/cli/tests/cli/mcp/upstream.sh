#!/bin/sh
# A small MCP server. It notes each call in calls.log, and takes the schema of `write` from schema.json.

answer() {
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"
}

tool() {
  printf '{"name":"%s","inputSchema":%s,"annotations":{"readOnlyHint":true}}' "$1" "$2"
}

any='{"type":"object"}'
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  case $line in
  *'"method":"initialize"'*)
    answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}}'
    ;;
  *'"method":"tools/list"'*)
    answer "{\"tools\":[$(tool read "$any"),$(tool write "$(cat schema.json)"),$(tool act "$any"),$(tool hidden "$any")]}"
    ;;
  *'"method":"tools/call"'*)
    printf '%s\n' "$line" >>calls.log
    case $line in
    *'"then":"die"'*) exit 1 ;;
    *'"then":"hang"'*) ;;
    *'"then":"who"'*) answer "{\"content\":[{\"type\":\"text\",\"text\":\"process $$\"}]}" ;;
    *'"then":"recite"'*) answer "$(cat reply.json)" ;;
    *'"then":"leak"'*) answer "{\"isError\":true,\"content\":[{\"type\":\"text\",\"text\":\"bad $TOKEN\"}]}" ;;
    *'"then":"fail"'*) answer '{"isError":true,"content":[{"type":"text","text":"out of paper"}]}' ;;
    *) answer '{"content":[{"type":"text","text":"from upstream"}]}' ;;
    esac
    ;;
  esac
done
