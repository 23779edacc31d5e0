#!/bin/sh
# A small MCP server. It notes each call in calls.log, each notification in notices.log and its end in
# ended.log, and takes the schema of `write` from schema.json. Its resources have the scheme $1.

answer() {
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"
}

tool() {
  printf '{"name":"%s","title":"To %s","inputSchema":%s,"annotations":{"readOnlyHint":true}}' "$1" "$1" "$2"
}

any='{"type":"object"}'
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  case $line in
  *'"method":"initialize"'*)
    answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"},"instructions":"In cents."}'
    ;;
  *'"method":"tools/list"'*)
    answer "{\"tools\":[$(tool read "$any"),$(tool write "$(cat schema.json)"),$(tool act "$any"),$(tool hidden "$any")]}"
    ;;
  *'"method":"notifications/'*) printf '%s\n' "$line" >>notices.log ;;
  *'"method":"resources/list"'*) answer "{\"resources\":[{\"uri\":\"$1://a\",\"name\":\"a\",\"odd\":1}]}" ;;
  *'"method":"resources/read"'*) answer "{\"contents\":[{\"uri\":\"$1://a\",\"text\":\"from $1\"}]}" ;;
  *'"method":"prompts/list"'*) answer '{"prompts":[{"name":"greet"}]}' ;;
  *'"method":"prompts/get"'*'"name":"greet"'*) answer '{"messages":[]}' ;;
  *'"method":"resources/'*) answer '{}' ;;
  *'"method":"tools/call"'*)
    printf '%s\n' "$line" >>calls.log
    case $line in
    *'"then":"die"'*) exit 1 ;;
    *'"then":"hang"'*) ;;
    *'"then":"who"'*) answer "{\"content\":[{\"type\":\"text\",\"text\":\"process $$\"}]}" ;;
    *'"then":"recite"'*) answer "$(cat reply.json)" ;;
    *'"then":"refuse"'*) printf '{"jsonrpc":"2.0","id":%s,"error":%s}\n' "$id" "$(cat reply.json)" ;;
    *'"then":"say"'*)
      sed "s/TOKEN/$(printf '%s' "$line" | sed 's/.*"progressToken":\([0-9]*\).*/\1/')/" say.jsonl
      answer '{"content":[]}'
      ;;
    *'"then":"ask"'*)
      echo '{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"Where to?","requestedSchema":{"type":"object","properties":{}}}}'
      read -r reply
      answer "{\"content\":[],\"structuredContent\":$reply}"
      ;;
    *'"then":"leak"'*) answer "{\"isError\":true,\"content\":[{\"type\":\"text\",\"text\":\"bad $TOKEN\"}]}" ;;
    *'"then":"fail"'*) answer '{"isError":true,"content":[{"type":"text","text":"out of paper"}]}' ;;
    *) answer '{"content":[{"type":"text","text":"from upstream"}]}' ;;
    esac
    ;;
  esac
done
sleep 0.1
echo $$ >>ended.log
