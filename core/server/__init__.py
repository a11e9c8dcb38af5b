"""The context server. It needs the extra `turntree[server]`, so nothing else imports it."""
