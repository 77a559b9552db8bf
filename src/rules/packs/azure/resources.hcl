# Azure's objects, each under its Resource Manager id, which is also its import id unless the entry differs.

locals {
  group = "/subscriptions/${subscription}/resourceGroups/${self.resource_group_name}"
}

type "azurerm_resource_group" {
  id        = "/subscriptions/${subscription}/resourceGroups/${self.name}"
  named_by  = "name"
  import_id = id
}

type "azurerm_virtual_network" {
  id        = "${local.group}/providers/Microsoft.Network/virtualNetworks/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_subnet" {
  id        = "${local.group}/providers/Microsoft.Network/virtualNetworks/${self.virtual_network_name}/subnets/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = "${local.group}/providers/Microsoft.Network/virtualNetworks/${self.virtual_network_name}" }
}

type "azurerm_virtual_network_peering" {
  id        = "${local.group}/providers/Microsoft.Network/virtualNetworks/${self.virtual_network_name}/virtualNetworkPeerings/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = "${local.group}/providers/Microsoft.Network/virtualNetworks/${self.virtual_network_name}" }
  needs { id = self.remote_virtual_network_id }
}

type "azurerm_network_security_group" {
  id        = "${local.group}/providers/Microsoft.Network/networkSecurityGroups/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_network_security_rule" {
  id        = "${local.group}/providers/Microsoft.Network/networkSecurityGroups/${self.network_security_group_name}/securityRules/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = "${local.group}/providers/Microsoft.Network/networkSecurityGroups/${self.network_security_group_name}" }
}

type "azurerm_route_table" {
  id        = "${local.group}/providers/Microsoft.Network/routeTables/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_route" {
  id        = "${local.group}/providers/Microsoft.Network/routeTables/${self.route_table_name}/routes/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = "${local.group}/providers/Microsoft.Network/routeTables/${self.route_table_name}" }
}

type "azurerm_nat_gateway" {
  id        = "${local.group}/providers/Microsoft.Network/natGateways/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

# A subnet or an interface has at most one of each.
type "azurerm_subnet_network_security_group_association" {
  id        = "${self.subnet_id}/networkSecurityGroup"
  named_by  = "subnet_id"
  import_id = self.subnet_id
  is_in "cascades" { id = self.subnet_id }
  uses { id = self.network_security_group_id }
}

type "azurerm_subnet_route_table_association" {
  id        = "${self.subnet_id}/routeTable"
  named_by  = "subnet_id"
  import_id = self.subnet_id
  is_in "cascades" { id = self.subnet_id }
  uses { id = self.route_table_id }
}

type "azurerm_subnet_nat_gateway_association" {
  id        = "${self.subnet_id}/natGateway"
  named_by  = "subnet_id"
  import_id = self.subnet_id
  is_in "cascades" { id = self.subnet_id }
  uses { id = self.nat_gateway_id }
}

type "azurerm_network_interface_security_group_association" {
  id        = "${self.network_interface_id}/networkSecurityGroup"
  named_by  = "network_interface_id"
  import_id = "${self.network_interface_id}|${self.network_security_group_id}"
  is_in "cascades" { id = self.network_interface_id }
  uses { id = self.network_security_group_id }
}

type "azurerm_public_ip" {
  id        = "${local.group}/providers/Microsoft.Network/publicIPAddresses/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_network_interface" {
  id        = "${local.group}/providers/Microsoft.Network/networkInterfaces/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.ip_configuration[*].subnet_id, self.ip_configuration[*].public_ip_address_id] }
}

type "azurerm_lb" {
  id        = "${local.group}/providers/Microsoft.Network/loadBalancers/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.frontend_ip_configuration[*].subnet_id, self.frontend_ip_configuration[*].public_ip_address_id] }
}

type "azurerm_lb_backend_address_pool" {
  id        = "${self.loadbalancer_id}/backendAddressPools/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.loadbalancer_id }
}

type "azurerm_lb_probe" {
  id        = "${self.loadbalancer_id}/probes/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.loadbalancer_id }
}

type "azurerm_lb_rule" {
  id        = "${self.loadbalancer_id}/loadBalancingRules/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.loadbalancer_id }
}

type "azurerm_application_gateway" {
  id        = "${local.group}/providers/Microsoft.Network/applicationGateways/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.gateway_ip_configuration[*].subnet_id, self.frontend_ip_configuration[*].public_ip_address_id] }
}

type "azurerm_firewall" {
  id        = "${local.group}/providers/Microsoft.Network/azureFirewalls/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.ip_configuration[*].subnet_id, self.ip_configuration[*].public_ip_address_id] }
}

type "azurerm_firewall_policy" {
  id        = "${local.group}/providers/Microsoft.Network/firewallPolicies/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_bastion_host" {
  id        = "${local.group}/providers/Microsoft.Network/bastionHosts/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.ip_configuration[*].subnet_id, self.ip_configuration[*].public_ip_address_id] }
}

type "azurerm_virtual_network_gateway" {
  id        = "${local.group}/providers/Microsoft.Network/virtualNetworkGateways/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.ip_configuration[*].subnet_id, self.ip_configuration[*].public_ip_address_id] }
}

type "azurerm_private_endpoint" {
  id        = "${local.group}/providers/Microsoft.Network/privateEndpoints/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.subnet_id, self.private_service_connection[*].private_connection_resource_id] }
}

type "azurerm_private_dns_zone" {
  id        = "${local.group}/providers/Microsoft.Network/privateDnsZones/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_private_dns_zone_virtual_network_link" {
  id        = "${local.group}/providers/Microsoft.Network/privateDnsZones/${self.private_dns_zone_name}/virtualNetworkLinks/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "blocks" { id = "${local.group}/providers/Microsoft.Network/privateDnsZones/${self.private_dns_zone_name}" }
  needs { id = self.virtual_network_id }
}

type "azurerm_private_dns_a_record" "azurerm_private_dns_cname_record" {
  id        = "${local.group}/providers/Microsoft.Network/privateDnsZones/${self.zone_name}/${upper(split("_", type)[3])}/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = "${local.group}/providers/Microsoft.Network/privateDnsZones/${self.zone_name}" }
}

type "azurerm_dns_zone" {
  id        = "${local.group}/providers/Microsoft.Network/dnsZones/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_dns_a_record" "azurerm_dns_aaaa_record" "azurerm_dns_cname_record" "azurerm_dns_txt_record" {
  id        = "${local.group}/providers/Microsoft.Network/dnsZones/${self.zone_name}/${upper(split("_", type)[2])}/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = "${local.group}/providers/Microsoft.Network/dnsZones/${self.zone_name}" }
}

type "azurerm_linux_virtual_machine" "azurerm_windows_virtual_machine" "azurerm_virtual_machine" {
  id        = "${local.group}/providers/Microsoft.Compute/virtualMachines/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.network_interface_ids, self.availability_set_id] }
}

type "azurerm_virtual_machine_extension" {
  id        = "${self.virtual_machine_id}/extensions/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.virtual_machine_id }
}

type "azurerm_linux_virtual_machine_scale_set" "azurerm_windows_virtual_machine_scale_set" {
  id        = "${local.group}/providers/Microsoft.Compute/virtualMachineScaleSets/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_availability_set" {
  id        = "${local.group}/providers/Microsoft.Compute/availabilitySets/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_managed_disk" {
  id        = "${local.group}/providers/Microsoft.Compute/disks/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_virtual_machine_data_disk_attachment" {
  id        = "${self.virtual_machine_id}/dataDisks/${basename(self.managed_disk_id)}"
  named_by  = ["virtual_machine_id", "managed_disk_id"]
  import_id = id
  is_in "cascades" { id = self.virtual_machine_id }
  uses { id = self.managed_disk_id }
}

type "azurerm_kubernetes_cluster" {
  id        = "${local.group}/providers/Microsoft.ContainerService/managedClusters/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = self.default_node_pool[*].vnet_subnet_id }
}

type "azurerm_kubernetes_cluster_node_pool" {
  id        = "${self.kubernetes_cluster_id}/agentPools/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.kubernetes_cluster_id }
  needs { id = self.vnet_subnet_id }
}

type "azurerm_container_registry" {
  id        = "${local.group}/providers/Microsoft.ContainerRegistry/registries/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_container_group" {
  id        = "${local.group}/providers/Microsoft.ContainerInstance/containerGroups/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_container_app_environment" {
  id        = "${local.group}/providers/Microsoft.App/managedEnvironments/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_container_app" {
  id        = "${local.group}/providers/Microsoft.App/containerApps/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = self.container_app_environment_id }
}

# An account's name is unique in the whole cloud, and older arguments give no more than that.
type "azurerm_storage_account" {
  id = [
    "${local.group}/providers/Microsoft.Storage/storageAccounts/${self.name}",
    "storage/${self.name}",
  ]
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

locals {
  storage = "storage/${self.storage_account_id == null ? self.storage_account_name : basename(self.storage_account_id)}"
}

type "azurerm_storage_container" {
  id        = "${local.storage}/containers/${self.name}"
  named_by  = "name"
  import_id = "${self.storage_account_id}/blobServices/default/containers/${self.name}"
  is_in "cascades" { id = local.storage }
}

type "azurerm_storage_share" {
  id        = "${local.storage}/shares/${self.name}"
  named_by  = "name"
  import_id = "${self.storage_account_id}/fileServices/default/shares/${self.name}"
  is_in "cascades" { id = local.storage }
}

type "azurerm_storage_queue" {
  id        = "${local.storage}/queues/${self.name}"
  named_by  = "name"
  import_id = "${self.storage_account_id}/queueServices/default/queues/${self.name}"
  is_in "cascades" { id = local.storage }
}

# Case counts in the name of a blob, so it has no ID.
type "azurerm_storage_blob" {
  id = null
  is_in "cascades" { id = "storage/${self.storage_account_name}/containers/${self.storage_container_name}" }
}

type "azurerm_key_vault" {
  id        = "${local.group}/providers/Microsoft.KeyVault/vaults/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

# An import id would need the version.
type "azurerm_key_vault_secret" "azurerm_key_vault_key" "azurerm_key_vault_certificate" {
  id       = "${self.key_vault_id}/${split("_", type)[3]}s/${self.name}"
  named_by = "name"
  is_in "cascades" { id = self.key_vault_id }
}

type "azurerm_key_vault_access_policy" {
  id        = "${self.key_vault_id}/objectId/${self.object_id}${self.application_id == null ? "" : "/applicationId/${self.application_id}"}"
  named_by  = ["object_id", "application_id"]
  import_id = id
  is_in "cascades" { id = self.key_vault_id }
}

type "azurerm_user_assigned_identity" {
  id        = "${local.group}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

# Its own name is a random one, but a principal is given a role in a scope only once.
type "azurerm_role_assignment" {
  id = [
    self.condition == null ? "${self.scope}/roles/${self.role_definition_name}/${self.principal_id}" : null,
    self.condition == null ? "${self.scope}/roles/${basename(self.role_definition_id)}/${self.principal_id}" : null,
    self.id,
  ]
  named_by = ["scope", "principal_id"]
  is_in "cascades" { id = self.scope }
}

# A lock is there to block the delete of its scope, so it is never replaced to let that through.
type "azurerm_management_lock" {
  id        = "${self.scope}/providers/Microsoft.Authorization/locks/${self.name}"
  named_by  = "name"
  import_id = id
  needs { id = self.scope }
}

type "azurerm_log_analytics_workspace" {
  id        = "${local.group}/providers/Microsoft.OperationalInsights/workspaces/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_application_insights" {
  id        = "${local.group}/providers/Microsoft.Insights/components/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = self.workspace_id }
}

type "azurerm_monitor_action_group" {
  id        = "${local.group}/providers/Microsoft.Insights/actionGroups/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_monitor_metric_alert" {
  id        = "${local.group}/providers/Microsoft.Insights/metricAlerts/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.scopes, self.action[*].action_group_id] }
}

type "azurerm_monitor_diagnostic_setting" {
  id        = "${self.target_resource_id}|${self.name}"
  named_by  = "name"
  import_id = id
  needs { id = [self.target_resource_id, self.log_analytics_workspace_id, self.storage_account_id] }
}

type "azurerm_service_plan" {
  id        = "${local.group}/providers/Microsoft.Web/serverFarms/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_linux_web_app" "azurerm_windows_web_app" "azurerm_linux_function_app" "azurerm_windows_function_app" {
  id        = "${local.group}/providers/Microsoft.Web/sites/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = self.service_plan_id }
}

type "azurerm_mssql_server" {
  id        = "${local.group}/providers/Microsoft.Sql/servers/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_postgresql_flexible_server" {
  id        = "${local.group}/providers/Microsoft.DBforPostgreSQL/flexibleServers/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.delegated_subnet_id, self.private_dns_zone_id] }
}

type "azurerm_mysql_flexible_server" {
  id        = "${local.group}/providers/Microsoft.DBforMySQL/flexibleServers/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
  needs { id = [self.delegated_subnet_id, self.private_dns_zone_id] }
}

type "azurerm_mssql_database" "azurerm_postgresql_flexible_server_database" {
  id        = "${self.server_id}/databases/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.server_id }
}

type "azurerm_mssql_firewall_rule" "azurerm_postgresql_flexible_server_firewall_rule" {
  id        = "${self.server_id}/firewallRules/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.server_id }
}

type "azurerm_cosmosdb_account" {
  id        = "${local.group}/providers/Microsoft.DocumentDB/databaseAccounts/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_redis_cache" {
  id        = "${local.group}/providers/Microsoft.Cache/redis/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_servicebus_namespace" {
  id        = "${local.group}/providers/Microsoft.ServiceBus/namespaces/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_servicebus_queue" {
  id        = "${self.namespace_id}/queues/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.namespace_id }
}

type "azurerm_servicebus_topic" {
  id        = "${self.namespace_id}/topics/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.namespace_id }
}

type "azurerm_eventhub_namespace" {
  id        = "${local.group}/providers/Microsoft.EventHub/namespaces/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_eventhub" {
  id        = "${self.namespace_id}/eventhubs/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = self.namespace_id }
}

type "azurerm_data_factory" {
  id        = "${local.group}/providers/Microsoft.DataFactory/factories/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_api_management" {
  id        = "${local.group}/providers/Microsoft.ApiManagement/service/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_cognitive_account" {
  id        = "${local.group}/providers/Microsoft.CognitiveServices/accounts/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_recovery_services_vault" {
  id        = "${local.group}/providers/Microsoft.RecoveryServices/vaults/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}

type "azurerm_databricks_workspace" {
  id        = "${local.group}/providers/Microsoft.Databricks/workspaces/${self.name}"
  named_by  = "name"
  import_id = id
  is_in "cascades" { id = local.group }
}
