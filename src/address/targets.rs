//! Any number of targets, which tell in a few lookups whether one of them names an instance or a block.

use std::collections::HashSet;

use super::{BlockAddr, InstanceAddr, InstanceKey, ModuleAddr, ModulePath, Target};

#[derive(Clone, Debug, Default)]
pub struct Targets {
    all: HashSet<Target>,
    /// The same without their keys.
    blocks: HashSet<BlockAddr>,
    modules: HashSet<ModulePath>,
}

impl Targets {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// As [`Target::contains`], for any of them.
    pub fn contains(&self, instance: &InstanceAddr) -> bool {
        let has_resource = |key| self.all.contains(&Target::Resource(instance.resource.instance(key)));
        let steps = &instance.resource.module.0;
        let has_module = |depth: usize| {
            let mut outer = steps[..depth].to_vec();
            let with_key = Target::Module(ModuleAddr(outer.as_slice().into()));
            outer.last_mut().into_iter().for_each(|(_, key)| *key = InstanceKey::None);
            self.all.contains(&with_key) || self.all.contains(&Target::Module(ModuleAddr(outer.into())))
        };
        !self.blocks.is_empty() && (has_resource(instance.key.clone()) || has_resource(InstanceKey::None))
            || !self.modules.is_empty() && (0..=steps.len()).any(has_module)
    }

    /// As [`Target::touches`], for any of them.
    pub fn touches(&self, block: &BlockAddr) -> bool {
        let calls = &block.module.0;
        let has_module = |depth: usize| self.modules.contains(&ModulePath(calls[..depth].into()));
        self.blocks.contains(block) || !self.modules.is_empty() && (0..=calls.len()).any(has_module)
    }

    /// Whether one of them is the block's address, without any key.
    pub fn has_whole(&self, block: &BlockAddr) -> bool {
        self.blocks.contains(block) && self.all.contains(&Target::Resource(block.without_keys()))
    }
}

impl<'t> FromIterator<&'t Target> for Targets {
    fn from_iter<I: IntoIterator<Item = &'t Target>>(targets: I) -> Self {
        let mut set = Self::default();
        for target in targets {
            set.all.insert(target.clone());
            match target {
                Target::Module(module) => set.modules.insert(module.path()),
                Target::Resource(instance) => set.blocks.insert(instance.resource.block()),
            };
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_agrees_with_each_of_its_targets() {
        let modules =
            ["", "module.a.", "module.a[0].", "module.a[1].", "module.a.module.b.", "module.a[0].module.b[2]."];
        let resources = modules.iter().flat_map(|module| ["x.y", "x.y[0]", "x.z"].map(|it| format!("{module}{it}")));
        let instances: Vec<InstanceAddr> = resources.map(|it| it.parse().unwrap()).collect();
        let of_modules = modules[1..].iter().map(|it| it.trim_end_matches('.').parse().unwrap());
        for target in instances.iter().cloned().map(Target::Resource).chain(of_modules) {
            let set: Targets = [&target].into_iter().collect();
            for instance in &instances {
                let block = instance.resource.block();
                assert_eq!(set.contains(instance), target.contains(instance), "{target} and {instance}");
                assert_eq!(set.touches(&block), target.touches(&block), "{target} and {block}");
            }
        }
    }
}
