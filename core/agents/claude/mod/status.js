// One dim line above the box. `$.ui.status` would put a warning sign before it.

const status = { text: null }

export function showStatus($, text) {
  status.text = text
  $.ui.invalidate('ui.render')
}

export function registerStatus(on) {
  on('ui.render', { component: 'AbovePrompt' }, async ($, e, next) => {
    if (!status.text || e.props.hasSurvey) return next(e)
    const { Box, Text } = $.ui.resolve(e)
    const line = h(Text, { dimColor: true, wrap: 'truncate' }, status.text)
    return h(Box, { flexDirection: 'column' }, await next(e), line)
  })
}
