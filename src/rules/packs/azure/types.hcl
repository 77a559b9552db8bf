# Azure's providers, and the types whose create can take an object over.

provider "azurerm" {
  location    = ""
  ignore_case = true
  realm       = coalesce(config.metadata_host, config.environment, env.ARM_ENVIRONMENT, "public")

  fact "subscription" {
    data_source = "azurerm_client_config"
    unless      = can(coalesce(config.subscription_id, env.ARM_SUBSCRIPTION_ID))
    value       = try(coalesce(config.subscription_id, env.ARM_SUBSCRIPTION_ID), result.subscription_id)
    # What is not made in a resource group may be in any subscription.
    stored = self.resource_group_name == null ? null : regex("^/subscriptions/([^/]+)/", self.id)[0]
  }
}

# Settings of another object, written without the check for an existing one.
type "azurerm_application_insights_smart_detection_rule" { takes_over = true }
type "azurerm_cosmosdb_postgresql_*_configuration" "azurerm_*_flexible_server_configuration" { takes_over = true }
type "azurerm_frontdoor_custom_https_configuration" "azurerm_frontdoor_rules_engine" { takes_over = true }
type "azurerm_*_active_slot" "azurerm_iothub_fallback_route" { takes_over = true }
type "azurerm_log_analytics_workspace_table*" "azurerm_*_security_alert_policy" { takes_over = true }
type "azurerm_*_vulnerability_assessment*" "azurerm_*_transparent_data_encryption" { takes_over = true }
type "azurerm_role_management_policy" "azurerm_sentinel_alert_rule_anomaly_built_in" { takes_over = true }
type "azurerm_sentinel_alert_rule_fusion" "azurerm_signalr_service_network_acl" { takes_over = true }
type "azurerm_storage_account_*_properties" "azurerm_storage_account_static_website" { takes_over = true }
type "azurerm_synapse_workspace_*aad_admin" "azurerm_synapse_workspace_key" { takes_over = true }
type "azurerm_virtual_network_dns_servers" { takes_over = true }

# The delete is soft and keeps the name, or the create recovers an object that was deleted so.
type "azurerm_ai_foundry" "azurerm_api_management" "azurerm_app_configuration" { takes_over = true }
type "azurerm_backup_protected_vm" "azurerm_cognitive_account" "azurerm_key_vault" { takes_over = true }
type "azurerm_key_vault_certificate" "azurerm_key_vault_key" "azurerm_key_vault_secret" { takes_over = true }
type "azurerm_key_vault_managed_*" "azurerm_log_analytics_workspace" { takes_over = true }
type "azurerm_machine_learning_workspace" { takes_over = true }
